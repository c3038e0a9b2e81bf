#pragma once

#include <memory>
#include <vector>

#include <ringway/quantiles.hpp>

#include "sketch/cuts.hpp"

namespace ringway::sketch {

/// What a `Sketch` is, on the host or on a GPU. It checks all arguments.
class AnySketch {
 public:
  AnySketch& operator=(const AnySketch&) = delete;
  virtual ~AnySketch() = default;
  [[nodiscard]] virtual std::unique_ptr<AnySketch> clone() const = 0;

  [[nodiscard]] std::size_t columns() const { return columns_; }
  [[nodiscard]] std::size_t bins() const { return bins_; }
  /// No column has more entries.
  [[nodiscard]] virtual std::size_t most_entries() const = 0;

  void add(const Table& batch);
  void merge(const AnySketch& other);
  void prune(std::size_t entries);

  [[nodiscard]] virtual std::vector<ColumnCuts> cuts() const = 0;
  /// Collective, among ranks that agree on the columns, the bins and the size of a `group` of
  /// columns that travels together.
  [[nodiscard]] virtual std::vector<ColumnCuts> reduce_to_cuts(Communicator& world,
                                                               std::size_t group) const;
  /// A sketch of the columns from `first` up to `end`.
  [[nodiscard]] virtual Bytes serialize(std::size_t first, std::size_t end) const = 0;

 protected:
  AnySketch(std::size_t columns, const SketchOptions& options);
  AnySketch(const AnySketch&) = default;

  /// The sum of the batch's weights, of which it has some. Throws if one is wrong.
  [[nodiscard]] virtual double weigh(const Table& batch) const = 0;
  virtual void add_rows(const Table& batch) = 0;
  virtual void add_sketch(const AnySketch& other) = 0;
  virtual void shrink(std::size_t entries) = 0;

  /// Makes sure that a column of this weight is allowed for.
  void hold_weight(double weight);

 private:
  std::size_t columns_;
  std::size_t bins_;
  double weight_ = 0;  // At least that of any column.
};

}  // namespace ringway::sketch

namespace ringway {

struct Sketch::State {
  std::unique_ptr<sketch::AnySketch> sketch;
};

struct SketchInternals {
  static Sketch around(std::unique_ptr<sketch::AnySketch> sketch) {
    return Sketch(std::make_unique<Sketch::State>(Sketch::State{std::move(sketch)}));
  }
};

}  // namespace ringway

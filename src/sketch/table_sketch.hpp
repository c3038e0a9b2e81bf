#pragma once

#include <functional>
#include <vector>

#include <ringway/quantiles.hpp>

#include "sketch/cuts.hpp"
#include "sketch/levels.hpp"

namespace ringway::sketch {

/// What a `Sketch` is: levels for each column, and the rows that do not yet fill a block.
class TableSketch {
 public:
  TableSketch(std::size_t columns, const SketchOptions& options);
  static TableSketch deserialize(ByteView bytes, int threads);

  [[nodiscard]] std::size_t columns() const { return columns_.size(); }
  [[nodiscard]] std::size_t bins() const { return bins_; }
  /// No column has more entries.
  [[nodiscard]] std::size_t most_entries() const;

  void add(const Table& batch);
  void merge(const TableSketch& other);
  void prune(std::size_t entries);

  [[nodiscard]] std::vector<ColumnCuts> cuts() const;
  /// A sketch of the columns from `first` up to `end`.
  [[nodiscard]] Bytes serialize(std::size_t first, std::size_t end) const;

 private:
  struct Workspace;
  using Task = std::function<void(std::size_t index, Workspace& workspace)>;

  template <class Float>
  struct Block {
    std::size_t rows = 0;
    std::vector<std::vector<Float>> columns{};  ///< At least `rows` long.
    std::vector<double> weights{};              ///< Empty while each is 1.
  };

  template <class Float>
  void add_to(Block<Float>& block, const Table& batch);
  template <class Float>
  void absorb(const Block<Float>& block, std::size_t column, Levels& levels,
              Workspace& workspace) const;
  /// A column with its waiting rows.
  [[nodiscard]] Levels completed(std::size_t column, Workspace& workspace) const;
  void in_parallel(std::size_t tasks, const Task& task) const;
  void take_on_weight(double weight);

  std::size_t bins_;
  std::size_t threads_;
  double weight_ = 0;  // At least that of any column.
  std::vector<Levels> columns_;
  Block<float> narrow_;
  Block<double> wide_;
};

}  // namespace ringway::sketch

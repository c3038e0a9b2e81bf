#pragma once

#include <functional>
#include <vector>

#include "sketch/any_sketch.hpp"
#include "sketch/levels.hpp"

namespace ringway::sketch {

/// A sketch on the host: levels for each column, and the rows that do not yet fill a block.
class TableSketch final : public AnySketch {
 public:
  TableSketch(std::size_t columns, const SketchOptions& options);
  static std::unique_ptr<TableSketch> deserialize(ByteView bytes, int threads);
  [[nodiscard]] std::unique_ptr<AnySketch> clone() const override;

  [[nodiscard]] std::size_t most_entries() const override;
  [[nodiscard]] std::vector<ColumnCuts> cuts() const override;
  [[nodiscard]] Bytes serialize(std::size_t first, std::size_t end) const override;

 private:
  [[nodiscard]] double weigh(const Table& batch) const override;
  void add_rows(const Table& batch) override;
  void add_sketch(const AnySketch& other) override;
  void shrink(std::size_t entries) override;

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

  std::size_t threads_;
  std::vector<Levels> levels_;  // By column.
  Block<float> narrow_;
  Block<double> wide_;
};

}  // namespace ringway::sketch

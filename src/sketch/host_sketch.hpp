// The quantile sketch in host memory.
//
// Rows are buffered until they fill a block. Each column of the block is then sorted, summarised
// and added to that column's levels. Threads divide the columns among them.
#pragma once

#include <functional>
#include <vector>

#include "sketch/any_sketch.hpp"
#include "sketch/levels.hpp"

namespace ringway::sketch {

class HostSketch final : public AnySketch {
 public:
  HostSketch(std::size_t columns, const SketchOptions& options);
  static std::unique_ptr<HostSketch> deserialize(ByteView bytes, int threads);
  [[nodiscard]] std::unique_ptr<AnySketch> clone() const override;

  [[nodiscard]] std::size_t max_entries() const override;
  [[nodiscard]] std::vector<ColumnCuts> cuts() const override;
  [[nodiscard]] Bytes serialize(std::size_t first, std::size_t end) const override;

 private:
  [[nodiscard]] double sum_weights(const Table& batch) const override;
  void add_rows(const Table& batch) override;
  void add_sketch(const AnySketch& other) override;
  void shrink(std::size_t entries) override;

  struct Workspace;
  using LoopBody = std::function<void(std::size_t index, Workspace& workspace)>;

  template <class Float>
  struct Block {
    std::size_t rows = 0;
    std::vector<std::vector<Float>> columns{};  ///< Each column has at least `rows` values.
    std::vector<double> weights{};              ///< The list stays empty while each weight is 1.
  };

  template <class Float>
  void add_to(Block<Float>& block, const Table& batch);
  template <class Float>
  void absorb(const Block<Float>& block, std::size_t column, Levels& levels,
              Workspace& workspace) const;
  /// Returns a copy of a column's levels, with the buffered rows added.
  [[nodiscard]] Levels flushed(std::size_t column, Workspace& workspace) const;
  void parallel_for(std::size_t count, const LoopBody& body) const;

  std::size_t threads_;
  std::vector<Levels> levels_;  // Indexed by column.
  Block<float> float_rows_;
  Block<double> double_rows_;
};

}  // namespace ringway::sketch

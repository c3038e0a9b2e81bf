#include "sketch/host_sketch.hpp"

#include <atomic>
#include <cmath>
#include <future>
#include <utility>

#include "base/units.hpp"
#include "sketch/block_sorter.hpp"
#include "sketch/format.hpp"
#include "sketch/table.hpp"
#include "sketch/thin.hpp"

namespace ringway::sketch {
namespace {

/// Copying fewer values than this does not repay starting threads.
constexpr std::size_t kValuesForThreads = 1U << 18U;

}  // namespace

struct HostSketch::Workspace {
  BlockSorter sorter;
  Summary scratch;
};

HostSketch::HostSketch(std::size_t columns, const SketchOptions& options)
    : AnySketch(columns, options), threads_(options.threads), levels_(columns) {}

std::unique_ptr<HostSketch> HostSketch::deserialize(ByteView bytes, int threads) {
  SketchReader reader(bytes);
  auto sketch = std::make_unique<HostSketch>(
      reader.columns(), SketchOptions{.bins = static_cast<int>(reader.bins()), .threads = threads});
  for (Levels& column : sketch->levels_) {
    column = reader.next();
    sketch->record_weight(column.total());
  }
  return sketch;
}

std::unique_ptr<AnySketch> HostSketch::clone() const { return std::make_unique<HostSketch>(*this); }

std::size_t HostSketch::max_entries() const {
  std::size_t largest = 0;
  for (const Levels& column : levels_) largest = std::max(largest, column.entries());
  return largest + float_rows_.rows + double_rows_.rows;
}

double HostSketch::sum_weights(const Table& batch) const {
  double total = 0;
  for (std::size_t row = 0; row < batch.rows; ++row) {
    const double weight = weight_at(batch, row);
    if (weight < 0 || !std::isfinite(weight)) throw_invalid_weight(row, weight);
    total += weight;
  }
  return total;
}

void HostSketch::add_rows(const Table& batch) {
  batch.type == DataType::float32 ? add_to(float_rows_, batch) : add_to(double_rows_, batch);
}

template <class Float>
void HostSketch::add_to(Block<Float>& block, const Table& batch) {
  constexpr std::size_t kLine = kCacheLine / sizeof(Float);
  const std::size_t full = block_rows(bins());
  for (std::size_t first_row = 0; first_row < batch.rows;) {
    const std::size_t before = block.rows;
    const std::size_t rows = std::min(full - before, batch.rows - first_row);
    block.columns.resize(columns());
    if (batch.weights.count > 0 || !block.weights.empty()) {
      block.weights.resize(before, 1);
      for (std::size_t row = 0; row < rows; ++row) {
        block.weights.push_back(weight_at(batch, first_row + row));
      }
    }
    block.rows += rows;

    // A task's columns share a cache line in a row-major table, and are sorted while still cached.
    const std::size_t width = std::clamp<std::size_t>(divide_up(columns(), threads_), 1, kLine);
    const auto take_columns = [&](std::size_t task, Workspace& workspace) {
      const std::size_t first = task * width;
      const std::size_t count = std::min(width, columns() - first);
      std::array<Float*, kLine> targets{};
      for (std::size_t index = 0; index < count; ++index) {
        std::vector<Float>& values = block.columns[first + index];
        if (values.size() < block.rows) {
          values.reserve(std::min(full, std::max(block.rows, 2 * before)));
          values.resize(values.capacity());
        }
        targets[index] = values.data() + before;
      }
      copy_columns<Float>(batch, first_row, rows, first, {targets.data(), count});
      for (std::size_t column = first; block.rows == full && column < first + count; ++column) {
        absorb(block, column, levels_[column], workspace);
      }
    };
    const std::size_t tasks = divide_up(columns(), width);
    if (block.rows == full || rows * columns() >= kValuesForThreads) {
      parallel_for(tasks, take_columns);
    } else {
      Workspace unused;
      for (std::size_t task = 0; task < tasks; ++task) take_columns(task, unused);
    }
    if (block.rows == full) {
      block.rows = 0;
      block.weights.clear();
    }
    first_row += rows;
  }
}

template <class Float>
void HostSketch::absorb(const Block<Float>& block, std::size_t column, Levels& levels,
                        Workspace& workspace) const {
  if (block.rows == 0) return;
  const std::span<const Float> values{block.columns[column].data(), block.rows};
  levels.add_block(workspace.sorter.summarise(values, block.weights, bins()), bins(),
                   workspace.scratch);
}

Levels HostSketch::flushed(std::size_t column, Workspace& workspace) const {
  Levels levels = levels_[column];
  absorb(float_rows_, column, levels, workspace);
  absorb(double_rows_, column, levels, workspace);
  return levels;
}

void HostSketch::add_sketch(const AnySketch& other) {
  const auto* const on_host = dynamic_cast<const HostSketch*>(&other);
  if (on_host == nullptr) return add_sketch(*deserialize(other.serialize(0, columns()), 1));
  parallel_for(columns(), [&](std::size_t column, Workspace& workspace) {
    levels_[column].add(on_host->flushed(column, workspace), bins());
  });
}

void HostSketch::shrink(std::size_t entries) {
  parallel_for(columns(), [&](std::size_t column, Workspace& workspace) {
    levels_[column] = flushed(column, workspace);
    levels_[column].prune(entries);
  });
  float_rows_ = {};
  double_rows_ = {};
}

std::vector<ColumnCuts> HostSketch::cuts() const {
  std::vector<ColumnCuts> cuts(columns());
  parallel_for(columns(), [&](std::size_t column, Workspace& workspace) {
    cuts[column] = choose_cuts(flushed(column, workspace).whole(), bins());
  });
  return cuts;
}

Bytes HostSketch::serialize(std::size_t first, std::size_t end) const {
  std::vector<Levels> parts(end - first);
  parallel_for(parts.size(), [&](std::size_t index, Workspace& workspace) {
    parts[index] = flushed(first + index, workspace);
  });
  SketchWriter writer(parts.size(), bins());
  for (Levels& part : parts) writer.add(std::exchange(part, {}));
  return std::move(writer).finish();
}

void HostSketch::parallel_for(std::size_t count, const LoopBody& body) const {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    Workspace workspace;
    for (std::size_t index = next++; index < count; index = next++) body(index, workspace);
  };
  std::vector<std::future<void>> workers;
  while (workers.size() + 1 < std::min(threads_, count)) {
    workers.push_back(std::async(std::launch::async, work));
  }
  work();
  for (std::future<void>& worker : workers) worker.get();
}

}  // namespace ringway::sketch

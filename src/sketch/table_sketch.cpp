#include "sketch/table_sketch.hpp"

#include <atomic>
#include <future>

#include "base/errors.hpp"
#include "base/units.hpp"
#include "sketch/block_sorter.hpp"
#include "sketch/format.hpp"
#include "sketch/table.hpp"

namespace ringway::sketch {
namespace {

/// Thinning keeps 32 entries for each bin, so blocks of 256 rows for each shrink to an eighth.
std::size_t block_rows(std::size_t bins) { return 256 * std::max<std::size_t>(bins, 16); }

/// Copying fewer values than this does not repay starting threads.
constexpr std::size_t kValuesForThreads = 1U << 18U;

}  // namespace

struct TableSketch::Workspace {
  BlockSorter sorter;
  Summary scratch;
};

TableSketch::TableSketch(std::size_t columns, const SketchOptions& options)
    : bins_(options.bins), threads_(options.threads) {
  if (columns < 1 || columns > kMostColumns) {
    throw_invalid("a sketch has from 1 to {} columns, not {}", kMostColumns, columns);
  }
  if (options.bins < 2 || bins_ > kMostBins) {
    throw_invalid("a sketch has from 2 to {} bins, not {}", kMostBins, options.bins);
  }
  if (options.threads < 1) throw_invalid("a sketch needs a thread, not {}", options.threads);
  columns_.resize(columns);
}

TableSketch TableSketch::deserialize(ByteView bytes, int threads) {
  SketchReader reader(bytes);
  TableSketch sketch(reader.columns(),
                     {.bins = static_cast<int>(reader.bins()), .threads = threads});
  for (Levels& column : sketch.columns_) {
    column = reader.next();
    double weight = 0;
    for (const Summary& summary : column.summaries()) weight += summary.total;
    sketch.take_on_weight(std::max(0.0, weight - sketch.weight_));
  }
  return sketch;
}

std::size_t TableSketch::most_entries() const {
  std::size_t most = 0;
  for (const Levels& column : columns_) most = std::max(most, column.entries());
  return most + narrow_.rows + wide_.rows;
}

void TableSketch::take_on_weight(double weight) {
  if (weight_ + weight > kMostWeight) {
    throw_invalid("the weights add up to more than {}", kMostWeight);
  }
  weight_ += weight;
}

void TableSketch::add(const Table& batch) {
  take_on_weight(check_table(batch, columns()));
  batch.type == DataType::float32 ? add_to(narrow_, batch) : add_to(wide_, batch);
}

template <class Float>
void TableSketch::add_to(Block<Float>& block, const Table& batch) {
  constexpr std::size_t kLine = kCacheLine / sizeof(Float);
  const std::size_t full = block_rows(bins_);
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
        absorb(block, column, columns_[column], workspace);
      }
    };
    const std::size_t tasks = divide_up(columns(), width);
    if (block.rows == full || rows * columns() >= kValuesForThreads) {
      in_parallel(tasks, take_columns);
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
void TableSketch::absorb(const Block<Float>& block, std::size_t column, Levels& levels,
                         Workspace& workspace) const {
  if (block.rows == 0) return;
  const std::span<const Float> values{block.columns[column].data(), block.rows};
  levels.add_block(workspace.sorter.summarise(values, block.weights, bins_), bins_,
                   workspace.scratch);
}

Levels TableSketch::completed(std::size_t column, Workspace& workspace) const {
  Levels levels = columns_[column];
  absorb(narrow_, column, levels, workspace);
  absorb(wide_, column, levels, workspace);
  return levels;
}

void TableSketch::merge(const TableSketch& other) {
  if (other.columns() != columns() || other.bins_ != bins_) {
    throw_invalid("a sketch of {} columns and {} bins cannot merge one of {} and {}", columns(),
                  bins_, other.columns(), other.bins_);
  }
  take_on_weight(other.weight_);
  in_parallel(columns(), [&](std::size_t column, Workspace& workspace) {
    columns_[column].add(other.completed(column, workspace), bins_);
  });
}

void TableSketch::prune(std::size_t entries) {
  if (entries < 4) throw_invalid("a sketch keeps at least 4 entries, not {}", entries);
  in_parallel(columns(), [&](std::size_t column, Workspace& workspace) {
    columns_[column] = completed(column, workspace);
    columns_[column].prune(entries);
  });
  narrow_ = {};
  wide_ = {};
}

std::vector<ColumnCuts> TableSketch::cuts() const {
  std::vector<ColumnCuts> cuts(columns());
  in_parallel(columns(), [&](std::size_t column, Workspace& workspace) {
    cuts[column] = choose_cuts(completed(column, workspace).whole(), bins_);
  });
  return cuts;
}

Bytes TableSketch::serialize(std::size_t first, std::size_t end) const {
  std::vector<Levels> parts(end - first);
  in_parallel(parts.size(), [&](std::size_t index, Workspace& workspace) {
    parts[index] = completed(first + index, workspace);
  });
  SketchWriter writer(parts.size(), bins_);
  for (Levels& part : parts) writer.add(std::exchange(part, {}));
  return std::move(writer).finish();
}

void TableSketch::in_parallel(std::size_t tasks, const Task& task) const {
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    Workspace workspace;
    for (std::size_t index = next++; index < tasks; index = next++) task(index, workspace);
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min(threads_, tasks)) {
    helpers.push_back(std::async(std::launch::async, work));
  }
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace ringway::sketch

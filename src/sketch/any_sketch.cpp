#include "sketch/any_sketch.hpp"

#include "base/errors.hpp"
#include "sketch/format.hpp"
#include "sketch/table.hpp"

namespace ringway::sketch {

AnySketch::AnySketch(std::size_t columns, const SketchOptions& options)
    : columns_(columns), bins_(options.bins) {
  if (columns < 1 || columns > kMaxColumns) {
    throw_invalid("a sketch must have from 1 to {} columns, not {}", kMaxColumns, columns);
  }
  if (options.bins < 2 || bins_ > kMaxBins) {
    throw_invalid("a sketch must have from 2 to {} bins, not {}", kMaxBins, options.bins);
  }
  if (options.threads < 1)
    throw_invalid("a sketch needs at least 1 thread, not {}", options.threads);
}

void AnySketch::record_weight(double weight) {
  if (weight > kMaxWeight) throw_invalid("the weights add up to more than {}", kMaxWeight);
  weight_ = std::max(weight_, weight);
}

void AnySketch::add(const Table& batch) {
  check_table(batch, columns_);
  if (batch.rows == 0) return;
  record_weight(weight_ +
                (batch.weights.count > 0 ? sum_weights(batch) : static_cast<double>(batch.rows)));
  add_rows(batch);
}

void AnySketch::merge(const AnySketch& other) {
  if (other.columns_ != columns_ || other.bins_ != bins_) {
    throw_invalid(
        "a sketch of {} columns and {} bins cannot merge a sketch of {} columns and {} bins",
        columns_, bins_, other.columns_, other.bins_);
  }
  record_weight(weight_ + other.weight_);
  add_sketch(other);
}

void AnySketch::prune(std::size_t entries) {
  if (entries < 4) throw_invalid("a pruned sketch must keep at least 4 entries, not {}", entries);
  shrink(entries);
}

std::vector<ColumnCuts> AnySketch::reduce_to_cuts(Communicator& world, std::size_t group) const {
  std::vector<ColumnCuts> cuts;
  for (std::size_t first = 0; first < columns_; first += group) {
    const Bytes mine = serialize(first, std::min(first + group, columns_));
    read_cuts(world.all_reduce_v(mine, quantiles_merge()), cuts);
  }
  return cuts;
}

}  // namespace ringway::sketch

// The device sketch: the levels of sketch/levels.hpp, for all columns at once.
#pragma once

#include "gpu/sketch/block.hpp"
#include "gpu/sketch/payload.hpp"

namespace ringway::gpu {

/// Returns each column's number of entries, over all levels.
inline Array<Counter> count_entries(Queue queue, const Levels& levels, std::size_t columns) {
  Array<Counter> counts = zeros<Counter>(queue, columns);
  Counter* const count = counts.data();
  for (const auto& level : levels) {
    const Columns all = level->view();
    for_each(queue, columns,
             [=] RINGWAY_HOST_DEVICE(Index column) { count[column] += all.size_of(column); });
  }
  return counts;
}

inline std::size_t largest(Queue queue, const Array<Counter>& counts) {
  const Array<Counter> result = zeros<Counter>(queue, 1);
  Counter* const maximum = result.data();
  const Counter* const count = counts.data();
  for_each(queue, counts.size(),
           [=] RINGWAY_HOST_DEVICE(Index column) { raise_at(maximum, count[column]); });
  return result.fetch();
}

inline Array<bool> mark_over(Queue queue, const Array<Counter>& counts, Counter limit) {
  const Counter* const count = counts.data();
  return tabulate<bool>(queue, counts.size(),
                        [=] RINGWAY_HOST_DEVICE(Index column) { return count[column] > limit; });
}

class LevelSketch final : public ResidentSketch {
 public:
  /// A block has `scale` times as many rows as on the host, but no more than `kBlockValues` values.
  LevelSketch(Queue queue, std::size_t columns, std::size_t bins, std::size_t scale,
              Levels levels = {})
      : device_(queue.device->shared_from_this()),
        queue_(queue),
        columns_(columns),
        bins_(bins),
        scale_(scale),
        levels_(std::move(levels)) {}

  static std::unique_ptr<LevelSketch> unpack(Queue queue, ByteView payload, std::size_t scale) {
    Header header{};
    Levels levels = unpack_levels(queue, payload, header);
    return std::make_unique<LevelSketch>(queue, header.columns, header.bins, scale,
                                         std::move(levels));
  }

  [[nodiscard]] std::unique_ptr<ResidentSketch> clone() const override {
    auto copy = std::make_unique<LevelSketch>(queue_, columns_, bins_, scale_, levels_);
    copy->float_rows_ = float_rows_.copy(queue_);
    copy->double_rows_ = double_rows_.copy(queue_);
    return copy;
  }

  [[nodiscard]] std::unique_ptr<ResidentSketch> flushed() const override {
    return std::make_unique<LevelSketch>(queue_, columns_, bins_, scale_, all_levels());
  }

  [[nodiscard]] std::size_t columns() const override { return columns_; }

  [[nodiscard]] std::size_t max_entries() const override {
    return largest(queue_, count_entries(queue_, levels_, columns_)) + float_rows_.count +
           double_rows_.count;
  }

  void add(const Table& batch) override {
    batch.type == DataType::float32 ? add_to(float_rows_, batch) : add_to(double_rows_, batch);
  }

  void merge(const ResidentSketch& other) override {
    const Levels& arrivals = dynamic_cast<const LevelSketch&>(other).levels_;
    Levels levels = levels_;
    for (std::size_t level = 1; level <= arrivals.size(); ++level) {
      absorb(*arrivals[level - 1], level, levels);
    }
    levels_ = std::move(levels);
  }

  void prune(std::size_t entries) override {
    levels_ = pruned(all_levels(), entries);
    float_rows_ = {};
    double_rows_ = {};
  }

  void pack(std::size_t first, std::size_t end, const Allocator& allocate) const override {
    gpu::pack(queue_, levels_, first, end - first, bins_, allocate);
  }

  void read(const Reader& reader) const override {
    Summaries whole = no_summaries(queue_, columns_);
    for (const auto& level : levels_) whole = gpu::merge(queue_, whole, *level);
    read_columns(whole, reader);
  }

 private:
  static constexpr std::size_t kBlockValues = std::size_t{1} << 27U;

  static std::shared_ptr<const Summaries> make_level(Summaries summaries) {
    return std::make_shared<const Summaries>(std::move(summaries));
  }

  template <class Float>
  void add_to(BufferedRows<Float>& buffered, const Table& batch) {
    const std::size_t full = std::min(scale_ * sketch::block_rows(bins_), kBlockValues / columns_);
    Levels levels = levels_;
    std::size_t first = 0;
    if (buffered.count > 0 && buffered.count + batch.rows >= full) {
      first = full - buffered.count;
      BufferedRows<Float> block = buffered.copy(queue_);
      append(queue_, Rows<Float>::of(batch, 0, first), full, block);
      absorb(block.rows(columns_), levels);
    }
    for (; batch.rows - first >= full; first += full)
      absorb(Rows<Float>::of(batch, first, full), levels);
    BufferedRows<Float> rest;
    append(queue_, Rows<Float>::of(batch, first, batch.rows - first), full,
           first == 0 ? buffered : rest);
    if (first > 0) buffered = std::move(rest);
    levels_ = std::move(levels);
  }

  [[nodiscard]] Levels pruned(const Levels& levels, std::size_t entries) const {
    const Array<Counter> counts = count_entries(queue_, levels, columns_);
    if (largest(queue_, counts) <= entries) return levels;
    const Array<bool> is_long = mark_over(queue_, counts, entries);
    Summaries whole = no_summaries(queue_, columns_);
    Levels rest;
    for (const auto& level : levels) {
      whole = gpu::merge(queue_, whole, only_columns(queue_, *level, is_long, /*wanted=*/true));
      rest.push_back(make_level(only_columns(queue_, *level, is_long, /*wanted=*/false)));
    }
    rest.front() =
        make_level(gpu::merge(queue_, *rest.front(), gpu::prune(queue_, whole, entries)));
    while (rest.back()->size() == 0) rest.pop_back();
    return rest;
  }

  [[nodiscard]] Levels all_levels() const {
    Levels levels = levels_;
    absorb(float_rows_.rows(columns_), levels);
    absorb(double_rows_.rows(columns_), levels);
    return levels;
  }

  template <class Float>
  void absorb(const Rows<Float>& block, Levels& levels) const {
    if (block.count > 0) absorb(summarise(queue_, block, bins_), 1, levels);
  }

  void absorb(const Summaries& arrival, std::size_t level, Levels& levels) const {
    if (arrival.size() == 0) return;
    while (levels.size() < level) levels.push_back(make_level(no_summaries(queue_, columns_)));
    const Summaries merged = gpu::merge(queue_, *levels[level - 1], arrival);
    const Array<Rule> rules =
        rules_for_level(queue_, merged.view(), merged.size(), level, bins_, bins_);
    const auto thinned = levels[level - 1] = make_level(thin(queue_, merged, rules));

    const auto capacity = static_cast<std::size_t>(sketch::capacity_at(level, bins_));
    const Array<Counter> counts = count_entries(queue_, {thinned}, columns_);
    if (largest(queue_, counts) <= capacity) return;
    const Array<bool> moves = mark_over(queue_, counts, capacity);
    levels[level - 1] = make_level(only_columns(queue_, *thinned, moves, /*wanted=*/false));
    absorb(only_columns(queue_, *thinned, moves, /*wanted=*/true), level + 1, levels);
  }

  std::shared_ptr<Device> device_;  // First, because the arrays need it to the end.
  Queue queue_;
  Index columns_;
  Index bins_;
  std::size_t scale_;
  Levels levels_;
  BufferedRows<float> float_rows_;
  BufferedRows<double> double_rows_;
};

}  // namespace ringway::gpu

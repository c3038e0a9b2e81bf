#include "sketch/block_sorter.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "sketch/thin.hpp"

namespace ringway::sketch {
namespace {

/// Unsigned numbers in the order of the floats. Both zeros get one, and every NaN the largest.
template <class Float>
struct Keys {
  using Key = std::conditional_t<sizeof(Float) == 4, std::uint32_t, std::uint64_t>;
  static constexpr Key kMissing = std::numeric_limits<Key>::max();
  static constexpr Key kSign = ~(kMissing / 2);

  static Key of(Float value) {
    const auto bits = std::bit_cast<Key>(value);
    const Key magnitude = bits & ~kSign;
    const Key key = (bits & kSign) != 0 ? kSign - magnitude : kSign + magnitude;
    return magnitude > std::bit_cast<Key>(std::numeric_limits<Float>::infinity()) ? kMissing : key;
  }

  static double value(Key key) {
    return std::bit_cast<Float>(key >= kSign ? key - kSign : kSign | (kSign - key));
  }
};

/// The exact summary of sorted rows, whose entries are made only when asked for.
template <class ValueAt>
struct Runs {
  std::span<const double> below;  ///< Each distinct value, and then the total.
  ValueAt value_at;

  [[nodiscard]] std::size_t size() const { return below.size() - 1; }
  Entry operator[](std::size_t run) const {
    return {value_at(run), below[run], below[run], below[run + 1] - below[run]};
  }
};

}  // namespace

template <class Key>
std::span<Key> BlockSorter::room_for(std::size_t count) {
  auto& buffer = std::get<std::vector<Key>>(buffers_);
  if (buffer.size() < count) buffer.resize(count);
  return {buffer.data(), count};
}

template <class Record>
std::span<const Record> BlockSorter::sorted(std::size_t count, const auto& record_at) {
  const std::span<Record> records = room_for<Record>(count);
  for (std::size_t row = 0; row < count; ++row) records[row] = record_at(row);
  if (!sorter_) sorter_.emplace();
  (*sorter_)(records.data(), count, hwy::SortAscending());
  return records;
}

template <class Float, class Record>
void BlockSorter::fold(std::span<const Record> records, const auto& key_of, const auto& weight_of,
                       std::size_t bins) {
  records = {records.begin(), std::ranges::lower_bound(records, Keys<Float>::kMissing, {}, key_of)};
  const std::span<double> below = room_for<double>(records.size() + 1);
  starts_.resize(std::max(starts_.size(), records.size()));
  // Each row is noted as if it began a run, and the note is overwritten unless it does.
  std::size_t runs = 0;
  decltype(weight_of(records[0])) sum = 0;
  auto previous = Keys<Float>::kMissing;
  for (std::uint32_t row = 0; row < records.size(); ++row) {
    const auto key = key_of(records[row]);
    below[runs] = static_cast<double>(sum);
    starts_[runs] = row;
    runs += key != previous ? 1 : 0;
    previous = key;
    sum += weight_of(records[row]);
  }
  below[runs] = summary_.total = static_cast<double>(sum);

  if (summary_.total >= kExactCounts) summary_.roundings = 1;
  summary_.roundings *= 3 * records.size();
  const auto value_at = [&](std::size_t run) {
    return Keys<Float>::value(key_of(records[starts_[run]]));
  };
  thin_for_level(Runs<decltype(value_at)>{below.first(runs + 1), value_at}, 0, bins, summary_);
}

template <class Float>
const Summary& BlockSorter::summarise(std::span<const Float> values,
                                      std::span<const double> weights, std::size_t bins) {
  using Key = typename Keys<Float>::Key;
  const auto is_whole = [](double weight) {
    return weight >= kExactCounts || static_cast<double>(static_cast<long>(weight)) == weight;
  };
  summary_.roundings = std::ranges::all_of(weights, is_whole) ? 0 : 1;
  const auto key_at = [&](std::size_t row) { return Keys<Float>::of(values[row]); };
  const auto counted_key_at = [&](std::size_t row) {
    return weights[row] > 0 ? key_at(row) : Keys<Float>::kMissing;
  };

  // Equal values must come in one order, or the sum of their weights would vary from run to run.
  if (weights.empty()) {
    fold<Float>(
        sorted<Key>(values.size(), key_at), [](Key key) { return key; }, [](Key) { return 1L; },
        bins);
  } else if constexpr (sizeof(Key) == 4) {
    const auto record_at = [&](std::size_t row) {
      return (std::uint64_t{counted_key_at(row)} << 32U) | row;
    };
    fold<Float>(
        sorted<std::uint64_t>(values.size(), record_at),
        [](std::uint64_t record) { return static_cast<Key>(record >> 32U); },
        [&](std::uint64_t record) { return weights[static_cast<std::uint32_t>(record)]; }, bins);
  } else {
    const auto record_at = [&](std::size_t row) {
      return hwy::uint128_t{.lo = std::bit_cast<Key>(weights[row]), .hi = counted_key_at(row)};
    };
    fold<Float>(
        sorted<hwy::uint128_t>(values.size(), record_at),
        [](const hwy::uint128_t& record) { return Key{record.hi}; },
        [](const hwy::uint128_t& record) { return std::bit_cast<double>(Key{record.lo}); }, bins);
  }
  return summary_;
}

template const Summary& BlockSorter::summarise(std::span<const float>, std::span<const double>,
                                               std::size_t);
template const Summary& BlockSorter::summarise(std::span<const double>, std::span<const double>,
                                               std::size_t);

}  // namespace ringway::sketch

#include "sketch/format.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/errors.hpp"
#include "sketch/layout.hpp"

namespace ringway::sketch {
namespace {

static_assert(std::endian::native == std::endian::little && sizeof(Entry) == 32);

// No real sketch comes near these limits, so a larger value means damage.
constexpr std::uint64_t kMaxLevels = 128;
constexpr std::uint64_t kMaxRoundings = std::uint64_t{1} << 40U;

void require(bool holds, std::string_view otherwise) {
  if (!holds) throw_invalid("the sketch's bytes are damaged: {}", otherwise);
}

template <class T>
void put_all(Bytes& bytes, const std::vector<T>& values) {
  const ByteView view = std::as_bytes(std::span{values});
  bytes.insert(bytes.end(), view.begin(), view.end());
}

template <class T>
void put(Bytes& bytes, const T& value) {
  bytes.resize(bytes.size() + sizeof value);
  std::memcpy(&bytes[bytes.size() - sizeof value], &value, sizeof value);
}

void take_into(ByteView& rest, std::span<std::byte> place) {
  require(rest.size() >= place.size(), "the data ends too early");
  std::ranges::copy(rest.first(place.size()), place.begin());
  rest = rest.subspan(place.size());
}

template <class T>
T take(ByteView& rest) {
  T value{};
  take_into(rest, std::as_writable_bytes(std::span{&value, 1}));
  return value;
}

template <class T>
std::vector<T> take_all(ByteView& rest, std::uint64_t count) {
  require(count <= rest.size() / sizeof(T), "the data ends too early");
  std::vector<T> values(count);
  take_into(rest, std::as_writable_bytes(std::span{values}));
  return values;
}

std::uint64_t checksum(ByteView bytes) {
  std::uint64_t digest = 0;
  for (std::uint64_t word = 0, position = 0; !bytes.empty(); bytes = bytes.subspan(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    digest += checksum_term(position++, word);
  }
  return digest;
}

/// Throws unless the summary is valid. Each comparison is written so that a NaN fails it.
void check(const Summary& summary) {
  const double total = summary.total;
  require((summary.entries.empty() ? total == 0 : total > 0) && total <= kMaxWeight &&
              summary.conceded >= 0 && summary.conceded <= 2 * total &&
              summary.roundings <= kMaxRoundings,
          "a total is impossible");
  const double noise = 2 * summary.margin() * total;
  for (const Entry* before = nullptr; const Entry& entry : summary.entries) {
    require(before == nullptr ? !std::isnan(entry.value) : before->value < entry.value,
            "the values do not increase");
    require(entry.low >= 0 && entry.high >= 0 && entry.weight >= 0 &&
                entry.low <= entry.high + noise && entry.high + entry.weight <= total + noise &&
                (before == nullptr || (before->reach() <= entry.low + noise &&
                                       before->high + before->weight <= entry.high + noise)),
            "the ranks contradict each other");
    before = &entry;
  }
}

}  // namespace

SketchWriter::SketchWriter(std::size_t columns, std::size_t bins, std::size_t expected_bytes) {
  bytes_.reserve(expected_bytes);
  put(bytes_, Header{kMagic, kFormat, static_cast<std::uint32_t>(columns),
                     static_cast<std::uint32_t>(bins)});
}

void SketchWriter::add(const Levels& column) {
  put(bytes_, std::uint64_t{column.summaries().size()});
  for (const auto& [entries, total, conceded, roundings] : column.summaries()) {
    put(bytes_, SummaryHeader{entries.size(), total, conceded, roundings});
    put_all(bytes_, entries);
  }
}

Bytes SketchWriter::finish() && {
  put(bytes_, checksum(bytes_));
  return std::move(bytes_);
}

SketchReader::SketchReader(ByteView bytes) : rest_(bytes) {
  const auto header = take<Header>(rest_);
  if (header.magic != kMagic) throw_invalid("these bytes are not a serialized sketch");
  if (header.format != kFormat) {
    throw Error(ErrorCode::unsupported,
                fmt::format("the sketch has format {}, and this version reads only format {}",
                            header.format, kFormat));
  }
  constexpr std::size_t kWord = sizeof(std::uint64_t);
  require(rest_.size() >= kWord && rest_.size() % kWord == 0, "the length is wrong");
  ByteView last = bytes.last(kWord);
  require(take<std::uint64_t>(last) == checksum(bytes.first(bytes.size() - kWord)),
          "the checksum is wrong");
  rest_ = rest_.first(rest_.size() - kWord);
  columns_ = header.columns;
  bins_ = header.bins;
  require(bins_ >= 2 && bins_ <= kMaxBins, "the number of bins is impossible");
  require(columns_ >= 1 && columns_ <= std::min(kMaxColumns, rest_.size() / kWord),
          "the number of columns is impossible");
}

Levels SketchReader::next() {
  const auto levels = take<std::uint64_t>(rest_);
  require(levels <= kMaxLevels, "the number of levels is impossible");
  std::vector<Summary> summaries;
  while (summaries.size() < levels) {
    const auto header = take<SummaryHeader>(rest_);
    summaries.push_back(
        {take_all<Entry>(rest_, header.entries), header.total, header.conceded, header.roundings});
    check(summaries.back());
  }
  require(++columns_read_ < columns_ || rest_.empty(), "there is more data after the last column");
  return Levels(std::move(summaries));
}

void append_cuts(const ColumnCuts& cuts, Bytes& bytes) {
  put(bytes, std::uint64_t{cuts.values.size()});
  for (const auto* part : {&cuts.values, &cuts.rank_low, &cuts.rank_high}) put_all(bytes, *part);
}

void read_cuts(ByteView bytes, std::vector<ColumnCuts>& columns) {
  while (!bytes.empty()) {
    const auto count = take<std::uint64_t>(bytes);
    auto& [values, rank_low, rank_high] = columns.emplace_back();
    for (auto* part : {&values, &rank_low, &rank_high}) *part = take_all<double>(bytes, count);
  }
}

}  // namespace ringway::sketch

// Writes and reads a sketch's stored format (sketch/layout.hpp) on the device.
#pragma once

#include <span>
#include <vector>

#include "gpu/sketch/rows.hpp"
#include "gpu/sketch/summaries.hpp"
#include "sketch/layout.hpp"

namespace ringway::gpu {

/// The summaries from level 1 up. They are immutable, so copies of a sketch share them.
using Levels = std::vector<std::shared_ptr<const Summaries>>;

using sketch::Header;
using sketch::SummaryHeader;
using Word = std::uint64_t;

/// Writes the checksum into the payload's last word.
inline void write_checksum(Queue queue, std::byte* payload, std::size_t bytes) {
  auto* const word = reinterpret_cast<Counter*>(payload);
  const std::size_t words = (bytes / sizeof(Word)) - 1;
  for_each(queue, 1, [=] RINGWAY_HOST_DEVICE(Index /*thread*/) { word[words] = 0; });
  for_each(queue, std::min(words, kGridThreads), [=] RINGWAY_HOST_DEVICE(Index thread) {
    Counter sum = 0;
    for (std::size_t at = thread; at < words; at += kGridThreads)
      sum += sketch::checksum_term(at, word[at]);
    add_at(word + words, sum);
  });
}

/// Writes one level of the columns from `first` on, each at its `cursor`, which it moves past.
inline void pack_level(Queue queue, Entries level, Index first, Index entries,
                       const Array<std::size_t>& cursors, std::byte* payload) {
  std::size_t* const cursor = cursors.data();
  for_each(queue, entries, [=] RINGWAY_HOST_DEVICE(Index offset) {
    const Index at = level.first[first] + offset;
    const Index column = level.column_of(at);
    auto* const out =
        reinterpret_cast<Entry*>(payload + cursor[column - first] + sizeof(SummaryHeader));
    out[at - level.first[column]] = level.entries[at];
  });
  for_each(queue, cursors.size(), [=] RINGWAY_HOST_DEVICE(Index column) {
    const Totals totals = level.totals[first + column];
    const Index size = level.size_of(first + column);
    *reinterpret_cast<SummaryHeader*>(payload + cursor[column]) = {
        size, totals.total, totals.conceded, totals.roundings};
    cursor[column] += sizeof(SummaryHeader) + (size * sizeof(Entry));
  });
}

/// Serializes `columns` columns from `first` on. Every column gets the same number of levels.
inline void pack(Queue queue, const Levels& levels, Index first, Index columns, Index bins,
                 const ResidentSketch::Allocator& allocate) {
  const Word depth = levels.size();
  const std::size_t headers = sizeof(Word) + (depth * sizeof(SummaryHeader));
  const Array<std::size_t> cursors = tabulate<std::size_t>(
      queue, columns,
      [=] RINGWAY_HOST_DEVICE(Index column) { return sizeof(Header) + (column * headers); });
  std::size_t* const cursor = cursors.data();
  std::size_t bytes = sizeof(Header) + (columns * headers) + sizeof(Word);
  std::vector<Index> sizes;
  for (const auto& level : levels) {
    const Index* const begin = level->first.data() + first;
    for_each(queue, columns, [=] RINGWAY_HOST_DEVICE(Index column) {
      cursor[column] += (begin[column] - begin[0]) * sizeof(Entry);
    });
    sizes.push_back(columns == level->totals.size()
                        ? level->size()
                        : level->first.fetch(first + columns) - level->first.fetch(first));
    bytes += sizes.back() * sizeof(Entry);
  }

  std::byte* const payload = allocate(bytes);
  for_each(queue, columns, [=] RINGWAY_HOST_DEVICE(Index column) {
    if (column == 0)
      *reinterpret_cast<Header*>(payload) = {sketch::kMagic, sketch::kFormat, columns, bins};
    *reinterpret_cast<Word*>(payload + cursor[column]) = depth;
    cursor[column] += sizeof(Word);
  });
  for (std::size_t level = 0; level < depth; ++level) {
    pack_level(queue, levels[level]->view(), first, sizes[level], cursors, payload);
  }
  write_checksum(queue, payload, bytes);
}

/// This says where a column's next summary is, and how many it has left.
struct Cursor {
  const SummaryHeader* header;
  Word levels;

  [[nodiscard]] RINGWAY_HOST_DEVICE const Entry* entries() const {
    return reinterpret_cast<const Entry*>(header + 1);
  }
  RINGWAY_HOST_DEVICE void advance() {
    header = reinterpret_cast<const SummaryHeader*>(entries() + header->entries);
    --levels;
  }
};

inline Summaries unpack_level(Queue queue, const Array<Cursor>& cursors) {
  Cursor* const cursor = cursors.data();
  const auto columns = static_cast<Index>(cursors.size());
  Summaries level;
  level.first = Array<Index>(queue, columns + 1);
  Index* const first = level.first.data();
  level.totals = tabulate<Totals>(queue, columns, [=] RINGWAY_HOST_DEVICE(Index column) {
    const SummaryHeader header =
        cursor[column].levels == 0 ? SummaryHeader{} : *cursor[column].header;
    first[column + 1] = header.entries;
    return Totals{header.total, header.conceded, header.roundings};
  });
  for_each(queue, 1, [=] RINGWAY_HOST_DEVICE(Index /*thread*/) {
    first[0] = 0;
    for (Index column = 0; column < columns; ++column) first[column + 1] += first[column];
  });
  const Columns all = level.view();
  level.entries =
      tabulate<Entry>(queue, level.first.fetch(columns), [=] RINGWAY_HOST_DEVICE(Index at) {
        const Index column = all.column_of(at);
        return cursor[column].entries()[at - first[column]];
      });
  for_each(queue, columns, [=] RINGWAY_HOST_DEVICE(Index column) {
    if (cursor[column].levels > 0) cursor[column].advance();
  });
  return level;
}

/// Deserializes on the device. Only the header and some lengths are copied to the host.
inline Levels unpack_levels(Queue queue, ByteView payload, Header& header) {
  check_entry_count(payload.size() / sizeof(Entry));
  queue.device->copy_and_wait(&header, payload.data(), sizeof header, queue.stream);
  const Index columns = header.columns;
  const Array<Cursor> cursors(queue, columns);
  Cursor* const cursor = cursors.data();
  const auto* const start = reinterpret_cast<const Word*>(payload.data() + sizeof(Header));
  // Each column begins where the one before it ends, so one thread has to find them all.
  const Array<Word> depth = tabulate<Word>(queue, 1, [=] RINGWAY_HOST_DEVICE(Index /*thread*/) {
    Word deepest = 0;
    const Word* next = start;
    for (Index column = 0; column < columns; ++column) {
      Cursor rest{reinterpret_cast<const SummaryHeader*>(next + 1), *next};
      cursor[column] = rest;
      deepest = larger(deepest, rest.levels);
      while (rest.levels > 0) rest.advance();
      next = reinterpret_cast<const Word*>(rest.header);
    }
    return deepest;
  });
  Levels levels(depth.fetch());
  for (auto& level : levels) level = std::make_shared<Summaries>(unpack_level(queue, cursors));
  return levels;
}

}  // namespace ringway::gpu

#include "sketch/across_ranks.hpp"

#include <array>
#include <bit>

#include "base/errors.hpp"
#include "base/units.hpp"
#include "sketch/format.hpp"

namespace ringway {
namespace {

using namespace sketch;

/// Columns go up the tree in groups, so that a wide table's payloads stay small. Merged over 8,192
/// ranks, a column has about this many entries for each bin.
constexpr std::size_t kEntriesPerBin = 1024;
constexpr std::size_t kGroupBytes = 128 * kMiB;

/// A number and a rank that has it, which stay together under `Op::max`.
struct Claim {
  std::int32_t rank;
  std::int32_t number;
};

/// What the ranks settle first. The least of a number is the negated greatest of its negation.
struct Terms {
  Claim withdrawn;
  Claim columns;
  Claim negated_columns;
  Claim bins;
  Claim negated_bins;
  Claim entry_bits;  ///< Only roughly a rank's size, since in a federation all parties see it.
};

Terms settle(Communicator& world, bool withdraws, int columns, int bins, int entry_bits) {
  const int me = world.rank();
  const Terms terms{{me, withdraws ? 1 : 0}, {me, columns}, {me, -columns}, {me, bins}, {me, -bins},
                    {0, entry_bits}};
  auto words = std::bit_cast<std::array<std::int64_t, sizeof terms / sizeof(Claim)>>(terms);
  world.all_reduce(words, Op::max);
  return std::bit_cast<Terms>(words);
}

void require_equal(std::string_view what, Claim greatest, Claim negated_least) {
  if (greatest.number == -negated_least.number) return;
  throw Error(
      ErrorCode::mismatch,
      fmt::format("ranks disagree on the {} of quantiles: rank {} has {}, and rank {} has {}", what,
                  negated_least.rank, -negated_least.number, greatest.rank, greatest.number),
      {negated_least.rank, greatest.rank});
}

Bytes merge_sketches(ByteView left_bytes, ByteView right_bytes) {
  SketchReader left(left_bytes);
  SketchReader right(right_bytes);
  if (left.columns() != right.columns() || left.bins() != right.bins()) {
    throw_invalid("the sketches differ in their columns or bins");
  }
  SketchWriter merged(left.columns(), left.bins(), left_bytes.size() + right_bytes.size());
  for (std::size_t column = 0; column < left.columns(); ++column) {
    Levels levels = left.next();
    levels.add(right.next(), left.bins());
    merged.add(levels);
  }
  return std::move(merged).finish();
}

Bytes cut_sketch(ByteView bytes) {
  SketchReader sketch(bytes);
  Bytes cuts;
  for (std::size_t column = 0; column < sketch.columns(); ++column) {
    append_cuts(choose_cuts(sketch.next().whole(), sketch.bins()), cuts);
  }
  return cuts;
}

}  // namespace

NamedMerge quantiles_merge() { return {"quantiles", merge_sketches, cut_sketch}; }

std::vector<ColumnCuts> sketch::cuts_across(Communicator& world, const AnySketch& sketch) {
  const std::size_t columns = sketch.columns();
  const std::size_t most_entries = kEntriesPerBin * sketch.bins();
  const Terms terms =
      settle(world, /*withdraws=*/false, static_cast<int>(columns), static_cast<int>(sketch.bins()),
             static_cast<int>(std::bit_width(std::min(sketch.most_entries(), most_entries))));
  if (terms.withdrawn.number != 0) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("quantiles refused the table of rank {}, whose own error says why",
                            terms.withdrawn.rank),
                {terms.withdrawn.rank});
  }
  require_equal("columns", terms.columns, terms.negated_columns);
  require_equal("bins", terms.bins, terms.negated_bins);
  if (world.size() == 1 && !world.is_federated()) return sketch.cuts();

  const std::size_t entries = std::min(most_entries, static_cast<std::size_t>(world.size())
                                                         << std::min(terms.entry_bits.number, 32));
  const std::size_t group = std::max<std::size_t>(1, kGroupBytes / ((entries + 2) * sizeof(Entry)));
  return sketch.reduce_to_cuts(world, group);
}

Cuts sketch::cuts_of_tables(Communicator& world, const Table& table,
                            const std::function<Sketch()>& make) {
  const Sketch own = [&] {
    try {
      Sketch made = make();
      made.add(table);
      return made;
    } catch (const std::exception&) {
      settle(world, /*withdraws=*/true, 0, 0, 0);
      throw;
    }
  }();
  return own.cuts(world);
}

}  // namespace ringway

#include "call/call.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/digest.hpp"
#include "base/elements.hpp"
#include "base/errors.hpp"
#include "base/names.hpp"

namespace ringway::call {
namespace {

/// More than any machine holds, and few enough that no size in bytes overflows.
constexpr std::size_t kMaxElements = std::size_t{1} << 47U;

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(const Call& call,
                                                   fmt::format_string<Args...> format,
                                                   Args... args) {
  throw_invalid("{}: {}", name_of(call.collective), fmt::format(format, std::move(args)...));
}

/// What a buffer's count must be if it holds everything, or this rank's share.
struct Extent {
  std::size_t whole = 0;
  std::size_t share = 0;
  std::size_t before_share = 0;

  [[nodiscard]] std::size_t of(Holds holds) const {
    if (holds == Holds::nothing) return 0;
    return holds == Holds::everything ? whole : share;
  }
};

[[gnu::noinline]] Extent uneven_extent(const Call& call, Counts counts, int rank, int ranks) {
  if (std::ssize(counts) != ranks) refuse(call, "{} counts for {} ranks", counts.size(), ranks);
  if (const std::size_t most = std::ranges::max(counts); most > kMaxElements) {
    refuse(call, "a count of {} is over the limit of 2^47", most);
  }
  return {.whole = std::reduce(counts.begin(), counts.end()),
          .share = counts[rank],
          .before_share = std::reduce(counts.begin(), counts.begin() + rank)};
}

void check_kinds(const Call& call, Collective collective, DataType type, int rank, int ranks) {
  if (static_cast<std::size_t>(type) >= kDataTypes.size()) {
    refuse(call, "{} is no element type", static_cast<int>(type));
  }
  if (static_cast<std::size_t>(call.op) >= kOps.size()) {
    refuse(call, "{} is no operation", static_cast<int>(call.op));
  }
  if (is_bitwise(call.op) && !is_integer(type)) {
    refuse(call, "bitwise '{}' needs integers, not {}", name_of(call.op), name_of(type));
  }
  if (call.root < 0 || call.root >= ranks) {
    refuse(call, "the {} is {}, but ranks go from 0 to {}", has_root(collective) ? "root" : "peer",
           call.root, ranks - 1);
  }
  if (is_point_to_point(collective) && call.root == rank) {
    refuse(call, "the peer is the caller itself");
  }
}

void check_buffer(const Call& call, const char* name, ConstView view, DataType type,
                  std::size_t count) {
  if (view.count > kMaxElements)
    refuse(call, "a count of {} is over the limit of 2^47", view.count);
  if (view.count != count) refuse(call, "the {} has {} elements, not {}", name, view.count, count);
  if (count == 0) return;
  if (view.type != type) refuse(call, "the input and the output have different element types");
  if (view.data == nullptr) refuse(call, "the {} is a null pointer", name);
}

/// For buffers that overlap: the smaller must lie inside the larger.
void place_in_one_buffer(const Call& call, std::size_t in_bytes, std::size_t out_bytes,
                         std::size_t share_offset, Buffers& buffers) {
  const std::ptrdiff_t gap = buffers.output - buffers.input;
  const auto slack = static_cast<std::ptrdiff_t>(in_bytes - out_bytes);
  if (gap < std::min<std::ptrdiff_t>(slack, 0) || gap > std::max<std::ptrdiff_t>(slack, 0)) {
    refuse(call, "the input and the output overlap in part");
  }
  if (!std::ranges::equal(call.in_counts, call.out_counts)) {
    refuse(call, "in place, the counts of the input and of the output must be equal");
  }
  buffers.in_place = true;
  if (slack < 0 && buffers.input != buffers.output + share_offset) {
    buffers.move_input_from = std::exchange(buffers.input, buffers.output + share_offset);
  } else if (slack > 0 && buffers.output != buffers.input + share_offset) {
    buffers.move_output_to = std::exchange(buffers.output, buffers.output - gap + share_offset);
  }
}

template <Collective collective>
[[gnu::flatten]] void check(const Call& call, int rank, int ranks, Signature& signature,
                            Buffers& buffers) {
  const Holds in_holds = input_holds(collective, rank == call.root);
  const Holds out_holds = output_holds(collective, rank == call.root);
  // The smallest buffer that this rank uses sets the type and the count.
  const bool by_output = in_holds == Holds::nothing || out_holds == Holds::own_block;
  const ConstView leading = by_output ? ConstView(call.out) : call.in;
  check_kinds(call, collective, leading.type, rank, ranks);

  signature = {.count = leading.count,
               .detail = has_root(collective) ? static_cast<std::uint64_t>(call.root) : call.tag,
               .collective = collective,
               .type = static_cast<std::uint8_t>(leading.type),
               .op = static_cast<std::uint8_t>(call.op),
               .purpose = call.purpose};
  Extent in{.whole = leading.count};
  Extent out = in;
  if (call.purpose == Purpose::uneven) {
    in = uneven_extent(call, call.in_counts, rank, ranks);
    out = uneven_extent(call, call.out_counts, rank, ranks);
    if (in.share != out.share) {
      refuse(call, "the caller sends itself {} elements but expects {}", in.share, out.share);
    }
    signature.count = 0;
    if (collective != Collective::all_to_all) {
      signature.count = in.whole;
      signature.detail = std::accumulate(call.in_counts.begin(), call.in_counts.end(), 0UL, mix);
    }
  } else if (has_blocks(collective)) {
    if (collective == Collective::all_to_all) {
      if (leading.count % ranks != 0) {
        refuse(call, "{} elements make no {} equal shares", leading.count, ranks);
      }
      signature.count /= ranks;
    }
    in = out = {signature.count * ranks, signature.count, signature.count * rank};
  }

  if (in_holds != Holds::nothing)
    check_buffer(call, "input", call.in, leading.type, in.of(in_holds));
  if (out_holds != Holds::nothing) {
    check_buffer(call, "output", call.out, leading.type, out.of(out_holds));
  }
  buffers = {.input = static_cast<const std::byte*>(call.in.data),
             .output = static_cast<std::byte*>(call.out.data)};
  const std::size_t size = size_of(leading.type);
  const std::size_t in_bytes = in.of(in_holds) * size;
  const std::size_t out_bytes = out.of(out_holds) * size;
  const std::less<> before;
  if (in_bytes > 0 && out_bytes > 0 && before(buffers.input, buffers.output + out_bytes) &&
      before(buffers.output, buffers.input + in_bytes)) {
    place_in_one_buffer(call, in_bytes, out_bytes, in.before_share * size, buffers);
  }
}

}  // namespace

void check_call(const Call& call, int rank, int ranks, Signature& signature, Buffers& buffers) {
  // Each collective's copy is left with the few checks that apply to it.
  static constexpr auto kChecks = []<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::array{check<Collective{kIndex}>...};
  }(std::make_index_sequence<kCollectives>{});
  kChecks[static_cast<std::size_t>(call.collective)](call, rank, ranks, signature, buffers);
}

}  // namespace ringway::call

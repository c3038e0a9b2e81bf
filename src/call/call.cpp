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

/// This limit is more than any machine holds, and low enough that no size in bytes overflows.
constexpr std::size_t kMaxElements = std::size_t{1} << 47U;

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(const Call& call,
                                                   fmt::format_string<Args...> format,
                                                   Args... args) {
  throw_invalid("{}: {}", name_of(call.collective), fmt::format(format, std::move(args)...));
}

/// The elements in all blocks together, in this rank's block, and in the blocks before that one.
struct ExpectedCounts {
  std::size_t whole = 0;
  std::size_t block = 0;
  std::size_t block_offset = 0;

  [[nodiscard]] std::size_t of(Holds holds) const {
    if (holds == Holds::nothing) return 0;
    return holds == Holds::everything ? whole : block;
  }
};

[[gnu::noinline]] ExpectedCounts uneven_counts(const Call& call, Counts counts, int rank,
                                               int ranks) {
  if (std::ssize(counts) != ranks)
    refuse(call, "there are {} counts for {} ranks; pass one count for each rank", counts.size(),
           ranks);
  if (const std::size_t largest = std::ranges::max(counts); largest > kMaxElements) {
    refuse(call, "a count of {} is over the limit of 2^47", largest);
  }
  return {.whole = std::reduce(counts.begin(), counts.end()),
          .block = counts[rank],
          .block_offset = std::reduce(counts.begin(), counts.begin() + rank)};
}

void check_scalars(const Call& call, Collective collective, DataType type, int ranks) {
  if (static_cast<std::size_t>(type) >= kDataTypes.size()) {
    refuse(call, "{} is not a valid element type", static_cast<int>(type));
  }
  if (static_cast<std::size_t>(call.op) >= kOps.size()) {
    refuse(call, "{} is not a valid reduction operation", static_cast<int>(call.op));
  }
  if (is_bitwise(call.op) && !is_integer(type)) {
    refuse(call, "bitwise '{}' needs integers, not {}", name_of(call.op), name_of(type));
  }
  if (call.root < 0 || call.root >= ranks) {
    refuse(call, "the {} is {}, but ranks go from 0 to {}", has_root(collective) ? "root" : "peer",
           call.root, ranks - 1);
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

/// Sets up an in-place call, whose buffers overlap. The smaller buffer must lie inside the larger.
void place_in_one_buffer(const Call& call, std::size_t in_bytes, std::size_t out_bytes,
                         std::size_t block_offset, Buffers& buffers) {
  const std::ptrdiff_t gap = buffers.output - buffers.input;
  const auto size_difference = static_cast<std::ptrdiff_t>(in_bytes - out_bytes);
  if (gap < std::min<std::ptrdiff_t>(size_difference, 0) ||
      gap > std::max<std::ptrdiff_t>(size_difference, 0)) {
    refuse(call, "the input and the output overlap in part; one must lie wholly inside the other");
  }
  if (!std::ranges::equal(call.in_counts, call.out_counts)) {
    refuse(call, "an in-place call needs equal input counts and output counts");
  }
  buffers.in_place = true;
  if (size_difference < 0 && buffers.input != buffers.output + block_offset) {
    buffers.move_input_from = std::exchange(buffers.input, buffers.output + block_offset);
  } else if (size_difference > 0 && buffers.output != buffers.input + block_offset) {
    buffers.move_output_to = std::exchange(buffers.output, buffers.output - gap + block_offset);
  }
}

/// With `kIsCustom`, the buffers of `call` count the elements of its own operation.
template <Collective collective, bool kIsCustom = false>
[[gnu::flatten]] void check(const Call& call, int rank, int ranks, Signature& signature,
                            Buffers& buffers) {
  const Holds in_holds = input_holds(collective, rank == call.root);
  const Holds out_holds = output_holds(collective, rank == call.root);
  // The smallest buffer that this rank uses sets the type and the count.
  const bool by_output = in_holds == Holds::nothing || out_holds == Holds::own_block;
  const ConstView reference = by_output ? ConstView(call.out) : call.in;
  check_scalars(call, collective, reference.type, ranks);

  signature = {.count = reference.count,
               .detail = has_root(collective) ? static_cast<std::uint64_t>(call.root) : call.tag,
               .collective = collective,
               .type = static_cast<std::uint8_t>(reference.type),
               .op = static_cast<std::uint8_t>(call.op),
               .purpose = call.purpose};
  ExpectedCounts in{.whole = reference.count};
  ExpectedCounts out = in;
  if (call.purpose == Purpose::uneven) {
    in = uneven_counts(call, call.in_counts, rank, ranks);
    out = uneven_counts(call, call.out_counts, rank, ranks);
    if (in.block != out.block) {
      refuse(call, "this rank sends {} elements to itself, but expects {} from itself", in.block,
             out.block);
    }
    signature.count = 0;
    if (collective != Collective::all_to_all) {
      signature.count = in.whole;
      signature.detail = std::accumulate(call.in_counts.begin(), call.in_counts.end(), 0UL, mix);
    }
  } else if (has_blocks(collective)) {
    if (collective == Collective::all_to_all) {
      if (reference.count % ranks != 0) {
        refuse(call, "{} elements cannot be divided into {} equal blocks", reference.count, ranks);
      }
      signature.count /= ranks;
    }
    in = out = {signature.count * ranks, signature.count, signature.count * rank};
  }

  if (in_holds != Holds::nothing)
    check_buffer(call, "input", call.in, reference.type, in.of(in_holds));
  if (out_holds != Holds::nothing) {
    check_buffer(call, "output", call.out, reference.type, out.of(out_holds));
  }
  buffers = {.input = static_cast<const std::byte*>(call.in.data),
             .output = static_cast<std::byte*>(call.out.data)};
  const std::size_t size = kIsCustom ? call.custom->element_bytes : size_of(reference.type);
  const std::size_t in_bytes = in.of(in_holds) * size;
  const std::size_t out_bytes = out.of(out_holds) * size;
  const std::less<> before;
  if (in_bytes > 0 && out_bytes > 0 && before(buffers.input, buffers.output + out_bytes) &&
      before(buffers.output, buffers.input + in_bytes)) {
    place_in_one_buffer(call, in_bytes, out_bytes, in.block_offset * size, buffers);
  }
}

[[gnu::noinline]] void check_custom(Call call, int rank, int ranks, Signature& signature,
                                    Buffers& buffers) {
  const std::size_t size = call.custom->element_bytes;
  if (size == 0 || size > CustomOp::kMaxElementBytes) {
    refuse(call, "an element must have from 1 to {} bytes, not {}", CustomOp::kMaxElementBytes,
           size);
  }
  if (!call.custom->combine) refuse(call, "the operation has no function");
  if (output_holds(call.collective, rank == call.root) == Holds::nothing) call.out = {};
  for (std::size_t* count : {&call.in.count, &call.out.count}) {
    if (*count % size != 0)
      refuse(call, "{} bytes are not a whole number of elements of {} bytes", *count, size);
    *count /= size;
  }
  using enum Collective;
  auto* check_one = check<reduce_scatter, true>;
  if (call.collective == all_reduce) check_one = check<all_reduce, true>;
  if (call.collective == reduce) check_one = check<reduce, true>;
  check_one(call, rank, ranks, signature, buffers);
  signature.set_custom_bytes(size);
  buffers.custom = call.custom;
}

}  // namespace

void check_call(const Call& call, int rank, int ranks, Signature& signature, Buffers& buffers) {
  if (call.custom != nullptr) [[unlikely]] {
    return check_custom(call, rank, ranks, signature, buffers);
  }
  // `check` is instantiated for each collective, so the compiler drops the checks that do not
  // apply.
  static constexpr auto kChecks = []<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::array{check<Collective{kIndex}>...};
  }(std::make_index_sequence<kCollectives>{});
  kChecks[static_cast<std::size_t>(call.collective)](call, rank, ranks, signature, buffers);
}

void check_message(const Call& call, int rank, int ranks, Signature& signature, Buffers& buffers) {
  if (call.collective == Collective::send)
    return check<Collective::send>(call, rank, ranks, signature, buffers);
  check<Collective::receive>(call, rank, ranks, signature, buffers);
}

}  // namespace ringway::call

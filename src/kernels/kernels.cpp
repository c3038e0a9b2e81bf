#include "kernels/kernels.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <type_traits>
#include <utility>

#include "base/elements.hpp"
#include "base/prefetch.hpp"
#include "base/units.hpp"
#include "schedule/reduction_order.hpp"

// clang-format off
// The targets are AVX2, AVX-512, NEON and a portable fallback. Others add build time but no speed.
// The bits below HWY_AVX3 are its variants, of which each release of Highway has more.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | (HWY_AVX3 - 1) | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/kernels.cpp"
#include <hwy/foreach_target.h>  // It includes this file again for each instruction set.
#include <hwy/cache_control.h>
#include <hwy/highway.h>
#include "kernels/lanes.hpp"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace ringway::kernels::HWY_NAMESPACE {
namespace {

using Source = Arguments::Source;
using Target = Arguments::Target;

/// A reduction of many sources works tile by tile, so that its intermediate results stay in the
/// first-level cache.
constexpr std::size_t kTileBytes = 2048;

std::size_t gap_to_line(const std::byte* address) {
  return (0 - reinterpret_cast<std::uintptr_t>(address)) % kCacheLine;
}

/// One kernel. A few sources and at most two targets take one vector loop. More sources are reduced
/// as a binary tree of such loops, and more targets get copies of the finished tile.
template <class Codec, class Operation>
class Reducer {
 public:
  static void run(const Arguments& arguments) {
    const bool simple = arguments.sources.size() <= kMaxAtOnce && arguments.targets.size() <= 2;
    const Mode mode{arguments.wide_result, arguments.divisor, simple ? arguments.ahead : nullptr};
    if (simple) {
      reduce_few(arguments.sources, 0, arguments.targets, mode, arguments.count);
    } else {
      run_in_tiles(arguments, mode);
    }
    // Streaming stores are not ordered with the release that will announce them.
    for (const Target& target : arguments.targets) {
      if (target.stream) return hwy::FlushStream();
    }
  }

  static void pair(const std::byte* left, const std::byte* right, std::byte* target,
                   std::size_t count) {
    const Cursor<2, 1> cursor{{{{left, false}, {right, false}}}, {{{target, false}}}, {false, 1}};
    cursor.finish_from(0, count);
  }

 private:
  using Lane = typename Codec::Lane;
  static constexpr std::size_t kTile = kTileBytes / sizeof(Lane);
  /// One loop reduces this many sources in registers. Longer loops are worth their code only for
  /// floating-point sums, which is what gradients need.
  static constexpr std::size_t kMaxAtOnce =
      std::floating_point<Lane> && std::same_as<Operation, Sum> ? 4 : 2;

  struct Mode {
    bool wide;
    int divisor;
    const std::byte* ahead = nullptr;
  };

  struct alignas(kCacheLine) Tile {
    std::array<std::byte, kTileBytes> bytes;
  };

  HWY_NOINLINE static void run_in_tiles(const Arguments& arguments, Mode mode) {
    for (std::size_t first = 0; first < arguments.count; first += kTile) {
      const std::size_t count = std::min(kTile, arguments.count - first);
      const auto moved = [&](Target target) {
        return Target{target.data + (first * Codec::size(mode.wide)), target.stream};
      };
      if (arguments.targets.size() <= 2) {
        const std::array targets{moved(arguments.targets.front()), moved(arguments.targets.back())};
        reduce_tree(arguments.sources, first, {targets.data(), arguments.targets.size()}, mode,
                    count);
        continue;
      }
      Tile result;
      reduce_tree(arguments.sources, first, std::array{Target{result.bytes.data(), false}}, mode,
                  count);
      const Source made{result.bytes.data(), false};
      for (const Target target : arguments.targets) {
        Reducer<Plain<std::uint8_t>, Or>::template reduce_n<1>(
            &made, 0, std::array{moved(target)}, {false, 1}, count * Codec::size(mode.wide));
      }
    }
  }

  /// Reduces one tile, from element `first` of any number of sources.
  static void reduce_tree(std::span<const Source> sources, std::size_t first,
                          std::span<const Target> targets, Mode mode, std::size_t count) {
    if (sources.size() <= kMaxAtOnce) return reduce_few(sources, first, targets, mode, count);
    const std::size_t split = schedule::left_operands(sources.size());
    Tile left;
    Tile right;
    constexpr Mode kUnfinished{true, 1};
    reduce_tree(sources.first(split), first, std::array{Target{left.bytes.data(), false}},
                kUnfinished, count);
    reduce_tree(sources.subspan(split), first, std::array{Target{right.bytes.data(), false}},
                kUnfinished, count);
    const std::array halves{Source{left.bytes.data(), true}, Source{right.bytes.data(), true}};
    reduce_n<2>(halves.data(), 0, targets, mode, count);
  }

  HWY_INLINE static void reduce_few(std::span<const Source> sources, std::size_t first,
                                    std::span<const Target> targets, Mode mode, std::size_t count) {
    const Source* const from = sources.data();
    if (sources.size() == 1) return reduce_n<1>(from, first, targets, mode, count);
    if constexpr (kMaxAtOnce == 4) {
      if (sources.size() == 3) return reduce_n<3>(from, first, targets, mode, count);
      if (sources.size() == 4) return reduce_n<4>(from, first, targets, mode, count);
    }
    reduce_n<2>(from, first, targets, mode, count);
  }

  /// The state of the vector loop. It must stay in registers, so nothing may take its address.
  template <std::size_t kSources, std::size_t kTargets>
  struct Cursor {
    std::array<Source, kSources> sources;
    std::array<Target, kTargets> targets;
    Mode mode;

    /// A target that streams must be aligned at `index`.
    HWY_INLINE void finish_from(std::size_t index, std::size_t count) const {
      const hn::ScalableTag<Lane> full;
      const std::size_t lanes = hn::Lanes(full);
      if constexpr (std::same_as<Codec, Widened<BFloat16>> && std::same_as<Operation, Sum>) {
        bool is_narrow = !mode.wide;
        for (const Source& source : sources) is_narrow &= !source.wide;
        for (; is_narrow && index + (2 * lanes) <= count; index += 2 * lanes) {
          prefetch_source(index, 2 * lanes);
          pairs_of_bfloat16(full, index);
        }
      }
      // One loop with a branch was 5% slower where two targets stream.
      for (; mode.ahead != nullptr && index + (2 * lanes) <= count; index += 2 * lanes) {
        prefetch_source(index, 2 * lanes);
        two_vectors(full, index);
      }
      for (; index + (2 * lanes) <= count; index += 2 * lanes) two_vectors(full, index);
      for (; index + lanes <= count; index += lanes) one_vector(full, index);
      for (; index < count; ++index) one_vector(hn::CappedTag<Lane, 1>{}, index);
    }

    HWY_INLINE void prefetch_source(std::size_t index, std::size_t count) const {
      if (mode.ahead == nullptr) return;
      const std::size_t size = Codec::size(false);
      prefetch<Access::read>(mode.ahead + (index * size), count * size);
    }

    template <class D>
    HWY_INLINE hn::Vec<D> load(D d, std::size_t which, std::size_t index) const {
      const auto [data, wide] = sources[which];
      return Codec::load(d, data + (index * Codec::size(wide)), wide);
    }

    template <class D>
    HWY_INLINE hn::Vec<D> result(D d, std::size_t index) const {
      return combine(d, [&](std::size_t which) HWY_ATTR { return load(d, which, index); });
    }

    /// Handles two vectors' worth of bfloat16, if no source and no target is wide. Each word holds
    /// two elements, and they are computed apart, so no element has to move to another lane.
    template <class D>
    HWY_INLINE void pairs_of_bfloat16(D d, std::size_t index) const {
      const hn::RebindToUnsigned<D> words;
      const auto upper_half = hn::Set(words, 0xFFFF0000);
      const auto pairs = [&](std::size_t which) HWY_ATTR {
        return load_lanes(words, sources[which].data + (2 * index));
      };
      const auto lower = combine(d, [&](std::size_t which) HWY_ATTR {
        return hn::BitCast(d, hn::ShiftLeft<16>(pairs(which)));
      });
      const auto upper = combine(d, [&](std::size_t which) HWY_ATTR {
        return hn::BitCast(d, hn::And(pairs(which), upper_half));
      });
      const auto both = hn::Or(hn::ShiftRight<16>(round_to_upper_half(d, lower)),
                               hn::And(round_to_upper_half(d, upper), upper_half));
      for (const Target& target : targets)
        store_lanes(words, both, target.data + (2 * index), target.stream);
    }

    /// `operand(which)` gives the vector of one source.
    template <class D, class Operand>
    HWY_INLINE hn::Vec<D> combine(D d, const Operand& operand) const {
      auto value = operand(0);
      if constexpr (kSources > 1) value = Operation::apply(d, value, operand(1));
      if constexpr (kSources == 3) value = Operation::apply(d, value, operand(2));
      if constexpr (kSources == 4) {
        value = Operation::apply(d, value, Operation::apply(d, operand(2), operand(3)));
      }
      if constexpr (Operation::kAverages) {
        if (HWY_UNLIKELY(mode.divisor != 1)) value = divide(d, value, mode.divisor);
      }
      return with_one_nan(d, value);
    }

    template <class D>
    HWY_INLINE void store(D d, hn::Vec<D> value, std::byte* data, std::size_t index,
                          bool stream) const {
      Codec::store(d, value, data + (index * Codec::size(mode.wide)), mode.wide, stream);
    }

    template <class D>
    HWY_INLINE void one_vector(D d, std::size_t index) const {
      const auto value = result(d, index);
      store(d, value, targets[0].data, index, false);
      if constexpr (kTargets == 2) store(d, value, targets[1].data, index, false);
    }

    template <class D>
    HWY_INLINE void two_vectors(D d, std::size_t index) const {
      const auto low = result(d, index);
      const auto high = result(d, index + kLanes<D>);
      store_two(d, low, high, targets[0], index);
      if constexpr (kTargets == 2) store_two(d, low, high, targets[1], index);
    }

    template <class D>
    HWY_INLINE void store_two(D d, hn::Vec<D> low, hn::Vec<D> high, Target target,
                              std::size_t index) const {
      if (target.stream) {
        store(d, low, target.data, index, true);
        store(d, high, target.data, index + kLanes<D>, true);
      } else {
        store(d, low, target.data, index, false);
        store(d, high, target.data, index + kLanes<D>, false);
      }
    }
  };

  /// Reduces exactly `kSources` sources, from their element `first`, into one or two targets.
  template <std::size_t kSources>
  HWY_INLINE static void reduce_n(const Source* sources, std::size_t first,
                                  std::span<const Target> targets, Mode mode, std::size_t count) {
    if (targets.size() == 1)
      return vector_loop<kSources, 1>(sources, first, targets.data(), mode, count);
    vector_loop<kSources, 2>(sources, first, targets.data(), mode, count);
  }

  template <std::size_t kSources, std::size_t kTargets>
  HWY_NOINLINE static void vector_loop(const Source* sources, std::size_t first,
                                       const Target* targets, Mode mode, std::size_t count) {
    // The fields are loaded one by one, as they were stored a moment ago. A wider load would stall.
    const auto source = [&](std::size_t index) {
      const bool wide = sources[index].wide;
      return Source{sources[index].data + (first * Codec::size(wide)), wide};
    };
    auto cursor = [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) HWY_ATTR {
      return Cursor<kSources, kTargets>{{source(kIndex)...}, {}, mode};
    }(std::make_index_sequence<kSources>{});
    cursor.targets.front() = {targets[0].data, targets[0].stream};
    cursor.targets.back() = {targets[kTargets - 1].data, targets[kTargets - 1].stream};

    const hn::CappedTag<Lane, 1> single;
    std::size_t index = 0;

    Target& one = cursor.targets.front();
    Target& other = cursor.targets.back();
    if (one.stream || other.stream) {  // Streaming needs alignment.
      const std::size_t size = Codec::size(cursor.mode.wide);
      const std::size_t head = gap_to_line(other.stream ? other.data : one.data) / size;
      for (; index < std::min(head, count); ++index) cursor.one_vector(single, index);
      one.stream = one.stream && gap_to_line(one.data + (index * size)) == 0;
      other.stream = other.stream && gap_to_line(other.data + (index * size)) == 0;
    }
    cursor.finish_from(index, count);
  }

  template <class, class>
  friend class Reducer;
};

using Bytewise = Reducer<Plain<std::uint8_t>, Or>;

void copy(const Arguments& arguments) {
  if (arguments.targets.size() > 1 || arguments.targets.front().stream)
    return Bytewise::run(arguments);
  std::memcpy(arguments.targets.front().data, arguments.sources.front().data, arguments.count);
}

HWY_INLINE void copy_line(std::byte* to, const std::byte* from, bool stream) {
  const hn::ScalableTag<std::uint8_t> d;
  for (std::size_t at = 0; at < kCacheLine; at += hn::Lanes(d)) {
    store_lanes(d, load_lanes(d, from + at), to + at, stream);
  }
}

void refill(const Refill& given) {
  // The compiler knows that stores cannot alias a local copy, and keeps it in registers.
  const Refill arguments = given;
  std::byte* const slot = arguments.slot.data();
  const auto by_bytes = [&](std::size_t first, std::size_t end) {
    std::memcpy(arguments.out + first, slot + first, end - first);
    std::memcpy(slot + first, arguments.in + first, end - first);
    if (arguments.also != nullptr)
      std::memcpy(arguments.also + first, arguments.in + first, end - first);
  };
  const bool streams_also =
      arguments.stream && gap_to_line(arguments.also) == gap_to_line(arguments.out);
  std::size_t index = std::min(gap_to_line(arguments.out), arguments.slot.size());
  by_bytes(0, index);
  for (; index + kCacheLine <= arguments.slot.size(); index += kCacheLine) {
    if (arguments.prefetches) prefetch<Access::read>(arguments.in + index + kAheadInMemory);
    copy_line(arguments.out + index, slot + index, arguments.stream);
    copy_line(slot + index, arguments.in + index, false);
    if (arguments.also != nullptr)
      copy_line(arguments.also + index, arguments.in + index, streams_also);
  }
  by_bytes(index, arguments.slot.size());
  if (arguments.stream) hwy::FlushStream();
}

template <class Operation, std::size_t kElementBytes>
struct Bitwise {
  using OfBytes = Reducer<Plain<std::uint8_t>, Operation>;

  static void run(const Arguments& arguments) {
    Arguments in_bytes = arguments;
    in_bytes.count *= kElementBytes;
    OfBytes::run(in_bytes);
  }
  static void pair(const std::byte* left, const std::byte* right, std::byte* target,
                   std::size_t count) {
    OfBytes::pair(left, right, target, count * kElementBytes);
  }
};

template <class Loops>
constexpr std::pair<Kernel, PairKernel> kKernelsOf{Loops::run, Loops::pair};

template <class T>
std::pair<Kernel, PairKernel> kernels_for(Op op) {
  using Codec = CodecOf<T>;
  if constexpr (std::integral<T>) {
    if (op == Op::bit_and) return kKernelsOf<Bitwise<And, sizeof(T)>>;
    if (op == Op::bit_or) return kKernelsOf<Bitwise<Or, sizeof(T)>>;
    if (op == Op::bit_xor) return kKernelsOf<Bitwise<Xor, sizeof(T)>>;
    if (op == Op::product) return kKernelsOf<Reducer<Plain<std::make_unsigned_t<T>>, Product>>;
  } else {
    if (op == Op::product) return kKernelsOf<Reducer<Codec, Product>>;
  }
  if (op == Op::min) return kKernelsOf<Reducer<Codec, Extreme<false>>>;
  if (op == Op::max) return kKernelsOf<Reducer<Codec, Extreme<true>>>;
  return kKernelsOf<Reducer<Codec, Sum>>;
}

std::pair<Kernel, PairKernel> find_reduction(DataType type, Op op) {
  return visit_type(type, [](auto value) { return &kernels_for<decltype(value)>; })(op);
}

Kernel find_copy() { return copy; }
RefillKernel find_refill() { return refill; }

}  // namespace
}  // namespace ringway::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringway::kernels {

HWY_EXPORT(find_reduction);
HWY_EXPORT(find_copy);
HWY_EXPORT(find_refill);

Kernel reduction_kernel(DataType type, Op op) {
  return HWY_DYNAMIC_DISPATCH(find_reduction)(type, op).first;
}

PairKernel pair_kernel(DataType type, Op op) {
  return HWY_DYNAMIC_DISPATCH(find_reduction)(type, op).second;
}

Kernel copy_kernel() { return HWY_DYNAMIC_DISPATCH(find_copy)(); }
RefillKernel refill_kernel() { return HWY_DYNAMIC_DISPATCH(find_refill)(); }

}  // namespace ringway::kernels
#endif

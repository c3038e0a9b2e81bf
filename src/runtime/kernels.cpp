#include "runtime/kernels.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <type_traits>

#include "base/elements.hpp"
#include "base/units.hpp"
#include "schedule/reduction_order.hpp"

// clang-format off
// AVX2, AVX-512, NEON and a portable fallback: the others add build time but no speed.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/kernels.cpp"
#include <hwy/foreach_target.h>  // Includes this file again for each instruction set.
#include <hwy/cache_control.h>
#include <hwy/highway.h>
#include "runtime/kernel_lanes.hpp"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace ringway::HWY_NAMESPACE {
namespace {

using Source = Pass::Source;
using Target = Pass::Target;

constexpr std::size_t kBlockBytes = 2048;  // Intermediate results stay in the first-level cache.

std::size_t gap_to_line(const std::byte* address) {
  return (0 - reinterpret_cast<std::uintptr_t>(address)) % kCacheLine;
}

template <class Codec, class Operation>
class Reducer {
 public:
  static void run(const Pass& pass) {
    const bool simple = pass.sources.size() <= kMostAtOnce && pass.targets.size() <= 2;
    const Finish finish{pass.wide_result, pass.divisor};
    if (simple) {
      loop(pass.sources, 0, pass.targets, finish, pass.count);
    } else {
      run_in_blocks(pass, finish);
    }
    // Streaming stores are not ordered with the release that will announce them.
    if (std::ranges::any_of(pass.targets, &Target::stream)) hwy::FlushStream();
  }

 private:
  using Lane = typename Codec::Lane;
  static constexpr std::size_t kBlock = kBlockBytes / sizeof(Lane);
  /// Sources that one loop reduces in registers. Longer loops repay their code for gradients only.
  static constexpr std::size_t kMostAtOnce =
      std::floating_point<Lane> && std::same_as<Operation, Sum> ? 4 : 2;

  struct Finish {
    bool wide;
    int divisor;
  };

  struct alignas(kCacheLine) Block {
    std::array<std::byte, kBlockBytes> bytes;
  };

  HWY_NOINLINE static void run_in_blocks(const Pass& pass, Finish finish) {
    for (std::size_t first = 0; first < pass.count; first += kBlock) {
      const std::size_t count = std::min(kBlock, pass.count - first);
      const auto moved = [&](Target target) {
        return Target{target.data + (first * Codec::size(finish.wide)), target.stream};
      };
      if (pass.targets.size() <= 2) {
        const std::array targets{moved(pass.targets.front()), moved(pass.targets.back())};
        tree(pass.sources, first, {targets.data(), pass.targets.size()}, finish, count);
        continue;
      }
      Block result;
      tree(pass.sources, first, std::array{Target{result.bytes.data(), false}}, finish, count);
      for (const Target target : pass.targets) {
        Reducer<Plain<std::uint8_t>, Or>::template sweep<1>({Source{result.bytes.data(), false}},
                                                            std::array{moved(target)}, {false, 1},
                                                            count * Codec::size(finish.wide));
      }
    }
  }

  /// Reduces one block, from element `first` of any number of sources.
  static void tree(std::span<const Source> sources, std::size_t first,
                   std::span<const Target> targets, Finish finish, std::size_t count) {
    if (sources.size() <= kMostAtOnce) return loop(sources, first, targets, finish, count);
    const std::size_t split = left_operands(sources.size());
    Block left;
    Block right;
    constexpr Finish kUnfinished{true, 1};
    tree(sources.first(split), first, std::array{Target{left.bytes.data(), false}}, kUnfinished,
         count);
    tree(sources.subspan(split), first, std::array{Target{right.bytes.data(), false}}, kUnfinished,
         count);
    sweep<2>({Source{left.bytes.data(), true}, Source{right.bytes.data(), true}}, targets, finish,
             count);
  }

  HWY_INLINE static void loop(std::span<const Source> sources, std::size_t first,
                              std::span<const Target> targets, Finish finish, std::size_t count) {
    const auto at = [&](std::size_t index) {
      const auto [data, wide] = sources[index];
      return Source{data + (first * Codec::size(wide)), wide};
    };
    if (sources.size() == 1) return sweep<1>({at(0)}, targets, finish, count);
    if constexpr (kMostAtOnce == 4) {
      if (sources.size() == 3) return sweep<3>({at(0), at(1), at(2)}, targets, finish, count);
      if (sources.size() == 4)
        return sweep<4>({at(0), at(1), at(2), at(3)}, targets, finish, count);
    }
    sweep<2>({at(0), at(1)}, targets, finish, count);
  }

  /// Where the innermost loop is. It must stay in registers: nothing may take its address.
  template <std::size_t kSources, std::size_t kTargets>
  struct Cursor {
    std::array<Source, kSources> sources;
    std::array<Target, kTargets> targets;
    Finish finish;

    template <class D>
    HWY_INLINE hn::Vec<D> load(D d, std::size_t which, std::size_t index) const {
      const auto [data, wide] = sources[which];
      return Codec::load(d, data + (index * Codec::size(wide)), wide);
    }

    template <class D>
    HWY_INLINE hn::Vec<D> result(D d, std::size_t index) const {
      auto value = load(d, 0, index);
      if constexpr (kSources > 1) value = Operation::apply(d, value, load(d, 1, index));
      if constexpr (kSources == 3) value = Operation::apply(d, value, load(d, 2, index));
      if constexpr (kSources == 4) {
        value =
            Operation::apply(d, value, Operation::apply(d, load(d, 2, index), load(d, 3, index)));
      }
      if constexpr (Operation::kAverages) {
        if (HWY_UNLIKELY(finish.divisor != 1)) value = divide(d, value, finish.divisor);
      }
      return with_one_nan(d, value);
    }

    template <class D>
    HWY_INLINE void store(D d, hn::Vec<D> value, std::byte* data, std::size_t index,
                          bool stream) const {
      Codec::store(d, value, data + (index * Codec::size(finish.wide)), finish.wide, stream);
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

  /// The innermost loop, for one or two targets.
  template <std::size_t kSources>
  HWY_INLINE static void sweep(const std::array<Source, kSources>& sources,
                               std::span<const Target> targets, Finish finish, std::size_t count) {
    if (targets.size() == 1)
      return sweep(Cursor<kSources, 1>{sources, {targets[0]}, finish}, count);
    sweep(Cursor<kSources, 2>{sources, {targets[0], targets[1]}, finish}, count);
  }

  template <std::size_t kSources, std::size_t kTargets>
  HWY_NOINLINE static void sweep(const Cursor<kSources, kTargets>& given, std::size_t count) {
    Cursor<kSources, kTargets> cursor = given;  // Stores cannot alias a local.
    const hn::ScalableTag<Lane> full;
    const hn::CappedTag<Lane, 1> single;
    const std::size_t lanes = hn::Lanes(full);
    std::size_t index = 0;

    Target& one = cursor.targets.front();
    Target& other = cursor.targets.back();
    if (one.stream || other.stream) {  // Streaming needs alignment.
      const std::size_t size = Codec::size(cursor.finish.wide);
      const std::size_t head = gap_to_line(other.stream ? other.data : one.data) / size;
      for (; index < std::min(head, count); ++index) cursor.one_vector(single, index);
      one.stream = one.stream && gap_to_line(one.data + (index * size)) == 0;
      other.stream = other.stream && gap_to_line(other.data + (index * size)) == 0;
    }
    for (; index + (2 * lanes) <= count; index += 2 * lanes) cursor.two_vectors(full, index);
    for (; index + lanes <= count; index += lanes) cursor.one_vector(full, index);
    for (; index < count; ++index) cursor.one_vector(single, index);
  }

  template <class, class>
  friend class Reducer;
};

using Bytewise = Reducer<Plain<std::uint8_t>, Or>;

void copy(const Pass& pass) {
  if (pass.targets.size() > 1 || pass.targets.front().stream) return Bytewise::run(pass);
  std::memcpy(pass.targets.front().data, pass.sources.front().data, pass.count);
}

template <class Operation, std::size_t kElementBytes>
void bitwise(const Pass& pass) {
  Pass in_bytes = pass;
  in_bytes.count *= kElementBytes;
  Reducer<Plain<std::uint8_t>, Operation>::run(in_bytes);
}

template <class T>
Kernel kernel_for(Op op) {
  using Codec = CodecOf<T>;
  if constexpr (std::integral<T>) {
    if (op == Op::bit_and) return bitwise<And, sizeof(T)>;
    if (op == Op::bit_or) return bitwise<Or, sizeof(T)>;
    if (op == Op::bit_xor) return bitwise<Xor, sizeof(T)>;
    if (op == Op::product) return Reducer<Plain<std::make_unsigned_t<T>>, Product>::run;
  } else {
    if (op == Op::product) return Reducer<Codec, Product>::run;
  }
  if (op == Op::min) return Reducer<Codec, Extreme<false>>::run;
  if (op == Op::max) return Reducer<Codec, Extreme<true>>::run;
  return Reducer<Codec, Sum>::run;
}

}  // namespace

Kernel find_reduction(DataType type, Op op) {
  return visit_type(type, [](auto value) { return &kernel_for<decltype(value)>; })(op);
}

Kernel find_copy() { return copy; }

}  // namespace ringway::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ringway {

HWY_EXPORT(find_reduction);
HWY_EXPORT(find_copy);

Kernel reduction_kernel(DataType type, Op op) {
  return HWY_DYNAMIC_DISPATCH(find_reduction)(type, op);
}

Kernel copy_kernel() { return HWY_DYNAMIC_DISPATCH(find_copy)(); }

}  // namespace ringway
#endif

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

  template <std::size_t kSources, class D>
  HWY_INLINE static hn::Vec<D> reduce(D d, const std::array<Source, kSources>& sources,
                                      std::size_t index) {
    const auto load = [&](std::size_t which) HWY_ATTR {
      const auto [data, wide] = sources[which];
      return Codec::load(d, data + (index * Codec::size(wide)), wide);
    };
    if constexpr (kSources == 1) {
      return load(0);
    } else {
      const auto pair = Operation::apply(d, load(0), load(1));
      if constexpr (kSources == 2) return pair;
      if constexpr (kSources == 3) return Operation::apply(d, pair, load(2));
      if constexpr (kSources == 4) {
        return Operation::apply(d, pair, Operation::apply(d, load(2), load(3)));
      }
    }
  }

  /// The innermost loop, for one or two targets.
  template <std::size_t kSources>
  HWY_NOINLINE static void sweep(const std::array<Source, kSources>& given,
                                 std::span<const Target> targets, Finish finish,
                                 std::size_t count) {
    const std::array<Source, kSources> sources = given;  // Stores cannot alias a local.
    const std::size_t size = Codec::size(finish.wide);
    const bool two = targets.size() == 2;
    Target one = targets.front();
    Target other = targets.back();

    const auto compute = [&](auto d, std::size_t index) HWY_ATTR {
      auto value = reduce<kSources>(d, sources, index);
      if constexpr (Operation::kAverages) {
        if (HWY_UNLIKELY(finish.divisor != 1)) value = divide(d, value, finish.divisor);
      }
      return with_one_nan(d, value);
    };
    const auto singly = [&](auto d, std::size_t index) HWY_ATTR {
      const auto value = compute(d, index);
      Codec::store(d, value, one.data + (index * size), finish.wide, false);
      if (two) Codec::store(d, value, other.data + (index * size), finish.wide, false);
    };

    const hn::ScalableTag<Lane> full;
    const hn::CappedTag<Lane, 1> single;
    const std::size_t lanes = hn::Lanes(full);
    std::size_t index = 0;
    if (count >= 4 * lanes) {
      // Streaming needs alignment, and other stores gain from it.
      const auto gap = [](const std::byte* address) {
        return (0 - reinterpret_cast<std::uintptr_t>(address)) % kCacheLine;
      };
      const std::size_t head = gap(other.stream ? other.data : one.data) / size;
      if (one.stream || other.stream) {
        for (; index < std::min(head, count); ++index) singly(single, index);
      }
      one.stream = one.stream && gap(one.data + (index * size)) == 0;
      other.stream = other.stream && gap(other.data + (index * size)) == 0;

      for (; index + (4 * lanes) <= count; index += 4 * lanes) {
        const auto v0 = compute(full, index);
        const auto v1 = compute(full, index + lanes);
        const auto v2 = compute(full, index + (2 * lanes));
        const auto v3 = compute(full, index + (3 * lanes));
        const auto store = [&](std::byte* data, bool stream) HWY_ATTR {
          Codec::store(full, v0, data + (index * size), finish.wide, stream);
          Codec::store(full, v1, data + ((index + lanes) * size), finish.wide, stream);
          Codec::store(full, v2, data + ((index + (2 * lanes)) * size), finish.wide, stream);
          Codec::store(full, v3, data + ((index + (3 * lanes)) * size), finish.wide, stream);
        };
        one.stream ? store(one.data, true) : store(one.data, false);
        if (two) other.stream ? store(other.data, true) : store(other.data, false);
      }
    }
    for (; index + lanes <= count; index += lanes) singly(full, index);
    for (; index < count; ++index) singly(single, index);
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

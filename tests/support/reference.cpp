#include "support/reference.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/elements.hpp"

namespace ringway::test {
namespace {

template <class T>
auto widen(T value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else {
    return to_float(value);
  }
}

template <class T, class Wide>
T narrow(Wide value) {
  if constexpr (std::same_as<T, Float16>) {
    return to_float16(static_cast<float>(value));
  } else if constexpr (std::same_as<T, BFloat16>) {
    return to_bfloat16(static_cast<float>(value));
  } else {
    return static_cast<T>(value);
  }
}

template <std::integral T>
T combine(T left, T right, Op op) {
  if (op == Op::min) return std::min(left, right);
  if (op == Op::max) return std::max(left, right);
  const std::uint64_t a{std::bit_cast<std::make_unsigned_t<T>>(left)};
  const std::uint64_t b{std::bit_cast<std::make_unsigned_t<T>>(right)};
  if (op == Op::bit_and) return static_cast<T>(a & b);
  if (op == Op::bit_or) return static_cast<T>(a | b);
  if (op == Op::bit_xor) return static_cast<T>(a ^ b);
  return static_cast<T>(op == Op::product ? a * b : a + b);
}

template <std::floating_point T>
T combine(T left, T right, Op op) {
  if (op != Op::min && op != Op::max) return op == Op::product ? left * right : left + right;
  if (std::isnan(left) || std::isnan(right)) return std::numeric_limits<T>::quiet_NaN();
  const bool left_is_less = left < right || (left == right && std::signbit(left));
  return left_is_less == (op == Op::min) ? left : right;
}

/// Pairs up the lowest ranks until a power of two is left, and then neighbours until one is.
template <class T>
T fold(std::span<T> values, Op op) {
  while (values.size() > 1) {
    const std::size_t left = std::bit_floor(values.size() - 1);
    const std::size_t pairs = values.size() - left;
    for (std::size_t at = 0; at < left; ++at) {
      values[at] =
          at < pairs ? combine(values[2 * at], values[(2 * at) + 1], op) : values[at + pairs];
    }
    values = values.first(left);
  }
  return values.front();
}

template <class T>
Bytes reduce_as(std::span<const Bytes> inputs, Op op) {
  using Wide = decltype(widen(T{}));
  if (inputs.size() == 1) return inputs.front();
  Bytes result(inputs.front().size());
  std::vector<Wide> values(inputs.size());
  for (std::size_t at = 0; at < result.size(); at += sizeof(T)) {
    for (std::size_t rank = 0; rank < inputs.size(); ++rank) {
      T value{};
      std::memcpy(static_cast<void*>(&value), &inputs[rank][at], sizeof value);
      values[rank] = widen(value);
    }
    Wide total = fold(std::span{values}, op);
    if (op == Op::average) {
      total = static_cast<Wide>(total / static_cast<decltype(+total)>(inputs.size()));
    }
    if (std::isnan(total)) total = std::numeric_limits<Wide>::quiet_NaN();
    const T stored = narrow<T>(total);
    std::memcpy(&result[at], &stored, sizeof stored);
  }
  return result;
}

template <class T>
T random_element(std::mt19937_64& random, Values values) {
  if constexpr (std::integral<T>) {
    return static_cast<T>(random());
  } else {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    static constexpr std::array kExact{-3.0, -2.0, -1.0, -0.5, 0.25, 1.0, 2.0, 3.0};
    static constexpr std::array kRare{
        std::numeric_limits<double>::quiet_NaN(), kInfinity, -kInfinity, 0.0, -0.0, 1e-7, 1e-40};
    if (values == Values::exact) return narrow<T>(kExact.at(random() % kExact.size()));
    if (random() % 16 == 0) return narrow<T>(kRare.at(random() % kRare.size()));
    return narrow<T>(std::uniform_real_distribution(-100.0, 100.0)(random));
  }
}

}  // namespace

Bytes random_elements(std::mt19937_64& random, DataType type, std::size_t count, Values values) {
  return visit_type(type, [&](auto element) {
    Bytes bytes(count * sizeof element);
    for (std::size_t at = 0; at < bytes.size(); at += sizeof element) {
      element = random_element<decltype(element)>(random, values);
      std::memcpy(&bytes[at], &element, sizeof element);
    }
    return bytes;
  });
}

Bytes reduce_serially(std::span<const Bytes> inputs, DataType type, Op op) {
  return visit_type(type, [&](auto element) { return reduce_as<decltype(element)>(inputs, op); });
}

}  // namespace ringway::test

// The element types and the reduction operations: their sizes, classes and C++ types.
#pragma once

#include <array>
#include <cstddef>

#include <ringway/types.hpp>

namespace ringway {

inline constexpr std::array kDataTypes{
    DataType::float32, DataType::float64, DataType::float16, DataType::bfloat16, DataType::int8,
    DataType::uint8,   DataType::int32,   DataType::uint32,  DataType::int64,    DataType::uint64};
inline constexpr std::array kOps{Op::sum,     Op::product, Op::min,    Op::max,
                                 Op::average, Op::bit_and, Op::bit_or, Op::bit_xor};

/// Calls `visitor` with a value of the C++ type that stores `type`.
template <class Visitor>
constexpr decltype(auto) visit_type(DataType type, const Visitor& visitor) {
  // clang-format off
  switch (type) {
    case DataType::float32: return visitor(float{});
    case DataType::float64: return visitor(double{});
    case DataType::float16: return visitor(Float16{});
    case DataType::bfloat16: return visitor(BFloat16{});
    case DataType::int8: return visitor(std::int8_t{});
    case DataType::int32: return visitor(std::int32_t{});
    case DataType::uint32: return visitor(std::uint32_t{});
    case DataType::int64: return visitor(std::int64_t{});
    case DataType::uint64: return visitor(std::uint64_t{});
    default: return visitor(std::uint8_t{});
  }
  // clang-format on
}

inline constexpr auto kElementSizes = [] {
  std::array<std::uint8_t, kDataTypes.size()> sizes{};
  for (std::size_t type = 0; type < sizes.size(); ++type)
    sizes.at(type) =
        visit_type(static_cast<DataType>(type), [](auto value) { return sizeof value; });
  return sizes;
}();

constexpr std::size_t size_of(DataType type) {
  const auto index = static_cast<std::size_t>(type);
  return index < kElementSizes.size() ? kElementSizes[index] : 1;
}

constexpr bool is_integer(DataType type) {
  return visit_type(type, [](auto value) { return std::integral<decltype(value)>; });
}

constexpr bool is_bitwise(Op op) {
  return op == Op::bit_and || op == Op::bit_or || op == Op::bit_xor;
}

/// Returns the type in which partial results are kept and sent. Reductions of 16-bit floats use
/// float32, so that the result is rounded to 16 bits only once.
constexpr DataType partial_type(DataType type, Op op) {
  const bool narrow = type == DataType::float16 || type == DataType::bfloat16;
  return narrow && op != Op::min && op != Op::max ? DataType::float32 : type;
}

}  // namespace ringway

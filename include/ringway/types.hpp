// This header defines the element types, the reduction operations, and views of a call's buffers.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <type_traits>

#include <ringway/export.h>

namespace ringway {

enum class DataType : int {
  float32 = 0,
  float64 = 1,
  float16 = 2,
  bfloat16 = 3,
  int8 = 4,
  uint8 = 5,
  int32 = 6,
  uint32 = 7,
  int64 = 8,
  uint64 = 9,
};

/// Integers wrap on overflow. An average is the sum divided by the number of ranks; for integers it
/// rounds toward zero. `min` and `max` give NaN if any rank has NaN. Bitwise operations need
/// integers.
enum class Op : int {
  sum = 0,
  product = 1,
  min = 2,
  max = 3,
  average = 4,
  bit_and = 5,
  bit_or = 6,
  bit_xor = 7,
};

/// These types only store the 16-bit floats. Conversions round to nearest even.
struct Float16 {
  std::uint16_t bits = 0;
};
struct BFloat16 {
  std::uint16_t bits = 0;
};
RINGWAY_API Float16 to_float16(float value) noexcept;
RINGWAY_API BFloat16 to_bfloat16(float value) noexcept;
RINGWAY_API float to_float(Float16 value) noexcept;
RINGWAY_API float to_float(BFloat16 value) noexcept;

/// An element is a C++ type that has a `DataType`. `std::byte` counts as uint8.
template <class T>
concept Element = std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, Float16> ||
                  std::same_as<T, BFloat16> || std::same_as<T, std::byte> ||
                  (std::integral<T> && !std::same_as<T, bool> &&
                   (sizeof(T) == 1 || sizeof(T) == 4 || sizeof(T) == 8));

template <Element T>
consteval DataType data_type_of() {
  if (std::same_as<T, float>) return DataType::float32;
  if (std::same_as<T, double>) return DataType::float64;
  if (std::same_as<T, Float16>) return DataType::float16;
  if (std::same_as<T, BFloat16>) return DataType::bfloat16;
  // Plain char is signed on some processors only, and ranks must agree.
  constexpr bool is_signed = std::is_signed_v<T> && !std::same_as<T, char>;
  if (sizeof(T) == 1) return is_signed ? DataType::int8 : DataType::uint8;
  if (sizeof(T) == 4) return is_signed ? DataType::int32 : DataType::uint32;
  return is_signed ? DataType::int64 : DataType::uint64;
}

/// A view names the elements that a call reads or writes, and does not own them. A span, vector or
/// array converts to a view. A pointer needs a count and a type, and may have any alignment.
template <class Void>
struct BasicView {
  Void* data = nullptr;
  std::size_t count = 0;
  DataType type = DataType::uint8;

  BasicView() = default;
  BasicView(Void* elements, std::size_t element_count, DataType element_type)
      : data(elements), count(element_count), type(element_type) {}

  template <class Range, class Pointer = decltype(std::data(std::declval<Range&>())),
            Element T = std::remove_cv_t<std::remove_pointer_t<Pointer>>>
    requires std::convertible_to<Pointer, Void*>
  BasicView(Range&& range)  // NOLINT(*-forwarding-reference-overload, *-missing-std-forward)
      : BasicView(std::data(range), std::size(range), data_type_of<T>()) {}

  template <std::same_as<void> Mutable>
  BasicView(const BasicView<Mutable>& view) : BasicView(view.data, view.count, view.type) {}
};

using View = BasicView<void>;
using ConstView = BasicView<const void>;

}  // namespace ringway

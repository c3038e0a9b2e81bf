// Maps floats to unsigned integers with the same order, for radix and SIMD sorts.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "base/host_device.hpp"

namespace ringway::sketch {

/// Both zeros get the same key, and every NaN gets `kMissing`, which sorts last.
template <class Float>
struct Keys {
  using Key = std::conditional_t<sizeof(Float) == 4, std::uint32_t, std::uint64_t>;
  static constexpr Key kMissing = ~Key{0};
  static constexpr Key kSign = ~(kMissing / 2);
  static constexpr Key kInfinity = sizeof(Float) == 4 ? 0xFFULL << 23U : 0x7FFULL << 52U;

  RINGWAY_HOST_DEVICE static Key of(Float value) {
    Key bits = 0;
    std::memcpy(&bits, &value, sizeof bits);
    const Key magnitude = bits & ~kSign;
    const Key key = (bits & kSign) != 0 ? kSign - magnitude : kSign + magnitude;
    return magnitude > kInfinity ? Key{kMissing} : key;
  }

  RINGWAY_HOST_DEVICE static double value(Key key) {
    const Key bits = key >= kSign ? key - kSign : kSign | (kSign - key);
    Float value = 0;
    std::memcpy(&value, &bits, sizeof value);
    return value;
  }
};

}  // namespace ringway::sketch

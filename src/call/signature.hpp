// The signature of a call: the arguments on which all of its ranks must agree.
//
// A signature heads every message, and the receiver compares it with its own. So ranks that make
// different calls get an error, and never each other's data.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <type_traits>

#include "base/collective.hpp"

namespace ringway::call {

/// Tells Ringway's internal collectives from a caller's, so that the two can never match. The
/// values travel between ranks, so new ones go at the end.
enum class Purpose : std::uint8_t {
  plain,   ///< A caller's call, in which any blocks have equal counts.
  uneven,  ///< A call with a count for each rank.
  split,
  allocate,
  close,
  refused,  ///< A call with invalid arguments. It only uses up a sequence number.
  merge,    ///< An `all_reduce_v`.
  gpu,      ///< A caller's call on device memory.
  gpu_merge,
  gpu_init,  ///< The initialization of the GPU library's communicator.
  gpu_split,
  gpu_close,
  grow,
  any_source,  ///< A receive that takes a message from any rank. It never travels.
  offer,       ///< The announcement of a send, whose data waits for the receive.
  offered,     ///< That data.
};

/// The signature does not name the communicator, because no two communicators share a link.
struct Signature {
  std::uint64_t count = 0;
  std::uint64_t detail = 0;  ///< The root, the tag, or a digest of counts or of a name.
  /// Collectives are numbered from 1. The sends from one rank to another have their own numbers.
  std::uint32_t sequence = 0;
  Collective collective = Collective::barrier;
  std::uint8_t type = 0;
  std::uint8_t op = 0;
  Purpose purpose = Purpose::plain;

  // A processor stalls when it loads what it has just stored in narrower parts. So the path of a
  // short call handles a signature only in whole words. Control messages carry these words too.
  using Words = std::array<std::uint64_t, 3>;
  [[nodiscard]] Words words() const {
    std::uint64_t rest = 0;
    std::memcpy(&rest, reinterpret_cast<const std::byte*>(this) + kRestAt, sizeof rest);
    return {count, detail, rest};
  }
  /// Copies `other`. If its sequence number is 0, the copy may be given a `number`.
  void assign(const Signature& other, std::uint32_t number = 0) {
    const auto [first, second, third] = other.words();
    const std::uint64_t rest = third | std::bit_cast<std::uint64_t>(std::array{number, 0U});
    count = first;
    detail = second;
    std::memcpy(reinterpret_cast<std::byte*>(this) + kRestAt, &rest, sizeof rest);
  }
  bool operator==(const Signature& other) const {
    return ((count ^ other.count) | (detail ^ other.detail) | (words()[2] ^ other.words()[2])) == 0;
  }

  /// A program's own operation has no type and no number. Those two fields then hold the size of
  /// its elements, and this bit.
  static constexpr unsigned kCustomBit = 0x80;
  void set_custom_bytes(std::size_t bytes) {
    type = static_cast<std::uint8_t>(kCustomBit | (bytes >> 8U));
    op = static_cast<std::uint8_t>(bytes);
  }
  /// Returns 0 for a built-in operation.
  [[nodiscard]] std::size_t custom_bytes() const {
    return (type & kCustomBit) == 0 ? 0 : ((type & ~kCustomBit) << 8U) | op;
  }

 private:
  static constexpr std::size_t kRestAt = 2 * sizeof(std::uint64_t);
};
static_assert(sizeof(Signature) == 24 && std::has_unique_object_representations_v<Signature>);

/// Returns a text for error messages, such as "all_reduce (sum) of 1000 float32".
std::string describe(const Signature& signature);

/// Compares sequence numbers, which wrap around after 2^32 calls.
constexpr bool is_before(std::uint32_t left, std::uint32_t right) {
  return static_cast<std::int32_t>(left - right) < 0;
}

}  // namespace ringway::call

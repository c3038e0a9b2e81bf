#pragma once

#include <cstdint>
#include <string>
#include <type_traits>

#include "base/collective.hpp"

namespace ringway::call {

/// Why a collective runs: Ringway's own uses must not match a caller's.
enum class Purpose : std::uint8_t {
  plain,
  uneven,
  split,
  allocate,
  close,
  refused,
  merge,
  gpu,
  gpu_merge,
  gpu_start,
  gpu_split,
  gpu_close
};

/// What the ranks of a call must agree on. It heads every message, and the receiver compares it
/// with its own. The communicator is implied, because no two share a link.
struct Signature {
  std::uint64_t count = 0;
  std::uint64_t detail = 0;    ///< The root, the tag, or a digest of counts or of a name.
  std::uint32_t sequence = 0;  ///< From 1: over all collectives, or over one pair's sends.
  Collective collective = Collective::barrier;
  std::uint8_t type = 0;
  std::uint8_t op = 0;
  Purpose purpose = Purpose::plain;

  bool operator==(const Signature&) const = default;
};
static_assert(sizeof(Signature) == 24 && std::has_unique_object_representations_v<Signature>);

/// Such as "all_reduce (sum) of 1000 float32".
std::string describe(const Signature& signature);

/// Order of sequence numbers, which wrap round.
constexpr bool is_before(std::uint32_t left, std::uint32_t right) {
  return static_cast<std::int32_t>(left - right) < 0;
}

}  // namespace ringway::call

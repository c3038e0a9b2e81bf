// The kinds of collective, and the facts about each kind that no algorithm changes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ringway {

/// The values travel in every call's signature, so new ones go at the end.
enum class Collective : std::uint8_t {
  all_reduce,
  reduce_scatter,
  all_gather,
  all_to_all,
  broadcast,
  reduce,
  gather,
  scatter,
  barrier,
  send,
  receive,
};
inline constexpr int kCollectives = static_cast<int>(Collective::receive) + 1;

/// A barrier is an all-reduce of no elements.
constexpr bool is_all_reduce(Collective collective) {
  return collective == Collective::all_reduce || collective == Collective::barrier;
}

constexpr bool reduces(Collective collective) {
  using enum Collective;
  return is_all_reduce(collective) || collective == reduce_scatter || collective == reduce;
}

constexpr bool has_root(Collective collective) {
  using enum Collective;
  return collective == broadcast || collective == reduce || collective == gather ||
         collective == scatter;
}

constexpr bool is_point_to_point(Collective collective) {
  return collective == Collective::send || collective == Collective::receive;
}

/// Returns true if the data is divided into one block for each rank.
constexpr bool has_blocks(Collective collective) {
  using enum Collective;
  return collective == reduce_scatter || collective == all_gather || collective == all_to_all ||
         collective == gather || collective == scatter;
}

/// Returns bus bandwidth divided by algorithm bandwidth, as nccl-tests defines them.
constexpr double bus_factor(Collective collective, std::size_t ranks) {
  const double others = static_cast<double>(ranks - 1) / static_cast<double>(ranks);
  if (collective == Collective::all_reduce) return 2 * others;
  return has_blocks(collective) ? others : 1;
}

/// The part of a collective's data that one rank's input or output buffer holds.
enum class Holds : std::uint8_t { nothing, own_block, everything };

constexpr Holds input_holds(Collective collective, bool is_root) {
  using enum Collective;
  if (collective == all_gather || collective == gather) return Holds::own_block;
  if (collective == broadcast || collective == scatter) {
    return is_root ? Holds::everything : Holds::nothing;
  }
  return collective == receive ? Holds::nothing : Holds::everything;
}

constexpr Holds output_holds(Collective collective, bool is_root) {
  using enum Collective;
  if (collective == reduce_scatter || collective == scatter) return Holds::own_block;
  if (collective == reduce || collective == gather) {
    return is_root ? Holds::everything : Holds::nothing;
  }
  return collective == send ? Holds::nothing : Holds::everything;
}

}  // namespace ringway

// Chooses the method and the limits of a call by fixed rules. Every rank must come to the
// same answer, so these are pure functions of what all ranks know.
#pragma once

#include <cstddef>
#include <optional>

#include "base/units.hpp"
#include "schedule/algorithms.hpp"
#include "schedule/pipeline.hpp"

namespace ringway::plan {

/// With fewer ranks on a host, the steps that levels add would outweigh the few messages that they
/// save. Such a job does not look for levels at all.
inline constexpr int kMinRanksForLevels = 9;

struct SelectionInputs {
  const schedule::Placement* placement = nullptr;
  bool shared_memory = true;    ///< The ranks of one host talk through shared memory.
  bool uses_ucx = false;        ///< Ranks that share no memory talk through UCX, and not TCP.
  bool oversubscribed = false;  ///< Some ranks share a core.
  int cpus = 1;  ///< The ranks on this rank's machine have this many CPUs among them.
  bool has_shared_buffers = false;  ///< `allocate` has been called.
  bool widens = false;              ///< Partial results have a wider type than the elements.
  bool has_large_elements = false;  ///< They are larger than any built-in type.
  Algorithm forced = Algorithm::automatic;
  bool reproducible = false;  ///< The schedule must then visit the ranks by number.
};

/// Returns whether the algorithm reduces in the order of `left_operands` over its members.
bool keeps_rank_order(Algorithm algorithm);

/// `bytes` is the size of all the data: the vector, or all the blocks together.
schedule::Method choose_method(Collective collective, std::size_t bytes,
                               const SelectionInputs& inputs);

/// Returns the method for the calls with odd sequence numbers, if it differs from `method`. Both
/// give the same bits. A rank that has led its CPU returns first, and so comes first to the next
/// call. If the CPU's only other rank leads that call, the CPU switches once per call, not twice.
std::optional<schedule::Method> choose_for_odd_calls(schedule::Method method,
                                                     const schedule::Placement& placement);

/// Two ranks on different hosts have this many TCP connections. Clouds limit a single flow to a
/// fraction of the link, ECMP spreads several flows over more paths, and each connection adds a
/// window.
inline constexpr std::size_t kDefaultConnections = 2;
/// By default, Linux lets a TCP connection have at most this much unacknowledged (`tcp_wmem`).
inline constexpr std::size_t kSocketBufferBytes = 4 * kMiB;

/// Returns how many of a link's connections carry a message of `bytes`. Each stripe adds a system
/// call, which pays off only for a long message.
constexpr std::size_t count_stripes(std::size_t bytes, std::size_t connections) {
  constexpr std::size_t kMinStripeBytes = 32 * kKiB;
  return bytes >= connections * kMinStripeBytes ? connections : 1;
}

struct LimitInputs {
  std::size_t cache_bytes = 0;  ///< This is the smallest second-level cache in the job.
  // These two are the user's settings, or 0.
  std::size_t message_bytes = 0;
  std::size_t connections = 0;
};

schedule::Limits choose_limits(const SelectionInputs& inputs, const LimitInputs& given);

}  // namespace ringway::plan

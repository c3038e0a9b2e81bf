// Chooses the method and the message size of a call by fixed rules. Every rank must come to the
// same answer, so these are pure functions of what all ranks know.
#pragma once

#include <cstddef>

#include "schedule/algorithms.hpp"

namespace ringway::plan {

struct SelectionInputs {
  const schedule::Placement* placement = nullptr;
  bool shared_memory = true;        ///< The ranks of one host talk through shared memory.
  bool oversubscribed = false;      ///< Some ranks share a core.
  bool has_shared_buffers = false;  ///< `allocate` has been called.
  bool widens = false;              ///< Partial results have a wider type than the elements.
  Algorithm forced = Algorithm::automatic;
  bool reproducible = false;  ///< The schedule must then visit the ranks by number.
};

/// Returns whether the algorithm reduces in the order of `left_operands` over its members.
bool keeps_rank_order(Algorithm algorithm);

/// `bytes` is the size of all the data: the vector, or all the blocks together.
schedule::Method choose_method(Collective collective, std::size_t bytes,
                               const SelectionInputs& inputs);

/// Returns the size of the largest message. `cache_bytes` is the smallest second-level cache in the
/// job.
std::size_t choose_message_bytes(const SelectionInputs& inputs, std::size_t cache_bytes);

}  // namespace ringway::plan

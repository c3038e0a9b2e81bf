// Which method runs a call, and in what portions. Every rank must come to the same answer, so these
// are pure functions of what all ranks know.
#pragma once

#include <cstddef>

#include "schedule/algorithms.hpp"

namespace ringway::plan {

struct SelectionInputs {
  const schedule::Placement* placement = nullptr;
  bool shared_memory = true;        ///< Whether ranks on one host use it.
  bool oversubscribed = false;      ///< Whether some ranks take turns on a core.
  bool has_shared_buffers = false;  ///< Whether `allocate` has been called.
  bool widens = false;  ///< Whether partial results have a wider type than the elements.
  Algorithm forced = Algorithm::automatic;
  bool reproducible = false;  ///< Needs a placement whose order is the rank order.
};

/// Whether the algorithm reduces in the order of `left_operands` over its members.
bool keeps_rank_order(Algorithm algorithm);

/// `bytes` is the size of the whole data: the vector, or all the shares together.
schedule::Method choose_method(Collective collective, std::size_t bytes,
                               const SelectionInputs& inputs);

/// The size of the largest message. `cache_bytes` is the smallest second-level cache in the job.
std::size_t choose_message_bytes(const SelectionInputs& inputs, std::size_t cache_bytes);

}  // namespace ringway::plan

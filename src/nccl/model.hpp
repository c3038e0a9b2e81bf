// NCCL's algorithms, for the simulator.
#pragma once

#include "plan/group.hpp"

namespace ringway::nccl {

/// Returns the model for `plan::Job::model`.
const plan::Model& model();

}  // namespace ringway::nccl

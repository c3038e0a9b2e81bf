// The model of NCCL: which algorithms it has, and which of them it would choose.
#pragma once

#include "plan/model.hpp"

namespace ringway::nccl {

/// Returns the model that the commands give to a `plan::Job`. It simulates NCCL if the job has GPUs
/// or a number of channels, or names an algorithm that only NCCL has. It passes all other jobs, and
/// the algorithms that only Ringway has, to `plan::library_model()`.
const plan::Model& model();

}  // namespace ringway::nccl

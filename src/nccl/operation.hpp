// Joins the channels inside hosts into rings and trees over a whole group, as NCCL does.
#pragma once

#include <cstddef>

#include "plan/group.hpp"

namespace ringway::nccl {

/// Returns whether every host has NVLS channels, and at least `min_gpus` of the group's GPUs.
bool supports_nvls(const plan::Group& group, std::size_t min_gpus);

/// `algorithm` is `ring`, `kDoubleTree`, `kNvls` or `kInSwitch`, and replaces the job's own. Throws
/// if it does not suit the collective or the hosts.
simulate::Operation make_operation(simulate::Network& network, const plan::Job& job,
                                   const plan::Group& group, Algorithm algorithm);

}  // namespace ringway::nccl

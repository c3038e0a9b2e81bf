// Says what kind of link limits a simulated job, and whether that limit is normal.
#pragma once

#include <cstdint>

#include "plan/job.hpp"

namespace ringway::plan {

enum class BottleneckKind : std::uint8_t {
  switch_link,
  nic,
  gpu_to_gpu,  ///< The link is NVLink or xGMI.
  gpu_to_nic,  ///< The link is on the PCIe path between a GPU and its NIC.
  pcie,        ///< The link is any other link inside a host with GPUs.
  memory
};

struct Bottleneck {
  BottleneckKind kind;
  /// Every GPU, or every host, of the job is limited by a link of its own, and no background
  /// traffic uses the first of these links. So no single part is slower than the others.
  bool is_uniform;
};

/// Describes the first link of `outcome.loads`, which must be a bottleneck.
Bottleneck classify_bottleneck(const simulate::Network& network, const Job& job,
                               const simulate::Outcome& outcome);

}  // namespace ringway::plan

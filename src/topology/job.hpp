// What a job changes before it looks at the links.
#pragma once

#include <span>

#include "topology/inventory.hpp"

namespace ringway::topology {

/// Leaves in the job only the GPUs with these device numbers, ranked in file order.
void keep_gpus(Inventory& inventory, std::span<const int> devs);

/// Fuses the RDMA ports of each adapter into one.
void merge_ports(Inventory& inventory);

/// RCCL uses only the fastest ports of an adapter.
void drop_slower_ports(Inventory& inventory);

}  // namespace ringway::topology

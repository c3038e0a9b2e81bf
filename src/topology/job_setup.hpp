// The changes that an NCCL job makes to a machine's devices before it builds the graph.
#pragma once

#include <span>

#include "topology/inventory.hpp"

namespace ringway::topology {

/// Keeps only the GPUs with these device numbers in the job, and ranks them in file order.
void keep_gpus(Inventory& inventory, std::span<const int> devs);

/// Merges the RDMA ports of each adapter into one port, like NCCL's ncclTopoAutoMerge at its
/// default level.
void merge_ports(Inventory& inventory);

/// Keeps only the fastest ports of each adapter, as RCCL does.
void drop_slower_ports(Inventory& inventory);

}  // namespace ringway::topology

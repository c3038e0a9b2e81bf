// A process's place in its job, and how to read that from the variables which launchers set.
#pragma once

#include <string>

#include <ringway/store.hpp>

#include "os/address.hpp"

namespace ringway::bootstrap {

inline constexpr int kMaxRanks = 65536;

struct Membership {
  int rank = 0;
  int size = 1;
  /// Rank 0 listens here. Without a port, the port is derived from `run_id`. The address is unused
  /// with a store, and in a job of one rank.
  os::HostAndPort address{};
  /// This is the same on all ranks, and differs for any job that could be mistaken for this one.
  std::string run_id{};
  const Store* store = nullptr;
  std::string warning{};  ///< If set, this says why the user may not have meant a job of one rank.

  /// Reads the variables of the innermost launcher: `ringway run`, torchrun, Open MPI, MPICH or
  /// Slurm. Without a launcher, the job has one rank. Throws if the variables are incomplete.
  static Membership from_environment();
};

/// Throws unless `size` is a valid number of ranks and `rank` is one of those ranks.
void check_rank(int rank, int size);

}  // namespace ringway::bootstrap

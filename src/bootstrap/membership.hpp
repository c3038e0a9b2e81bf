#pragma once

#include <string>

#include <ringway/store.hpp>

#include "os/address.hpp"

namespace ringway::bootstrap {

inline constexpr int kMaxRanks = 65536;

/// A rank's place in a job, and how it finds the others.
struct Membership {
  int rank = 0;
  int size = 1;
  /// Rank 0's host. With no port, one is derived from `run`. Unused with a store, or one rank.
  os::HostAndPort address{};
  /// The same on all ranks, and another for any job that could be mistaken for this one.
  std::string run{};
  const Store* store = nullptr;
  std::string doubt{};  ///< Why a job of one rank may not be what the user meant.

  /// From the innermost launcher that has set variables. With none, a job of one.
  static Membership from_environment();
};

void check_rank(int rank, int size);

}  // namespace ringway::bootstrap

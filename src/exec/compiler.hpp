// Compiles one rank's steps of a schedule into a program. It cuts the data into slices, finds each
// chunk in the buffers, and decides what may be read or written in place.
#pragma once

#include <span>
#include <vector>

#include <ringway/types.hpp>

#include "exec/program.hpp"
#include "schedule/pipeline.hpp"

namespace ringway::exec {

/// The arguments of a call that its program depends on.
struct Workload {
  DataType type;
  Op op;
  /// It counts the elements of the whole vector, or of each block if the collective has blocks.
  std::size_t count;
  /// Uneven blocks have these counts, by rank; the spans are empty otherwise. The input's counts
  /// differ from the output's only in an all-to-all.
  std::span<const std::size_t> input_counts;
  std::span<const std::size_t> output_counts;
  bool in_place;
  std::size_t custom_bytes =
      0;  ///< If the operation is the program's own, this is its element size.
};

/// A rank that shares no memory with the compiling rank has this in place of a local rank.
inline constexpr int kRemote = -1;

/// The rank that compiles, and its limits.
struct RankContext {
  int rank = 0;
  std::vector<int> local_ranks;  ///< The index is a rank of the communicator.
  schedule::Limits limits{};
  std::size_t cache_bytes = 0;  ///< This is the rank's part of the last-level cache.
  bool oversubscribed = false;  ///< The rank's machine has more ranks than cores for them.
  /// This says for each rank whether it is outside this rank's lowest group. If it is empty, none
  /// is.
  std::vector<bool> is_distant{};

  [[nodiscard]] bool is_near(int other) const { return is_distant.empty() || !is_distant[other]; }
};

/// All ranks of a call cut the data in the same way, without talking to each other. A schedule that
/// reduces in a switch is refused with `ErrorCode::unsupported`.
Program compile(const schedule::Schedule& schedule, const Workload& workload,
                const RankContext& context);

}  // namespace ringway::exec

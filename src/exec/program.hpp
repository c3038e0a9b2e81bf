// One rank's steps of a schedule, compiled for one kind of call: sizes, offsets, links and kernels
// are all resolved, so that running it decides as little as possible.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "kernels/kernels.hpp"
#include "schedule/schedule.hpp"

namespace ringway::exec {

/// Elements that are adjacent in every buffer.
struct Extent {
  std::size_t input = 0;  ///< Offsets of the first slice, in elements.
  std::size_t output = 0;
  std::size_t scratch = 0;
  std::size_t length = 0;  ///< In a full slice.
  std::size_t total = 0;   ///< From the offset to the end of the data that the segment is part of.

  /// `skipped` is how far the slice is from the first, in elements.
  [[nodiscard]] std::size_t count(std::size_t skipped) const {
    return std::min(length, total - std::min(total, skipped));
  }
};

/// How much an instruction needs. The executor's code is compiled for each, without the rest.
enum class Scope : std::uint8_t {
  cells,   ///< As `memory`, and there is one slice, whose messages fit into their cells.
  memory,  ///< One segment, no scratch and no network.
  general,
};

struct Instruction {
  enum class From : std::uint8_t { input, output, scratch, memory, network };
  struct Source {
    From from;
    std::uint8_t element_bytes;
    bool wide;
    int link;  ///< A local number for shared memory, and a rank for the network.
  };

  std::vector<Extent> extents;
  std::vector<Source> sources;
  std::vector<int> memory_targets;
  std::vector<int> network_targets;
  bool to_output = false;
  bool to_scratch = false;

  Scope scope = Scope::general;
  bool copies = false;  ///< The result is the only source, byte for byte.
  bool wide = false;    ///< Whether the result is, as in `Arguments`.
  std::uint8_t element_bytes = 0;
  /// The result is in one of the caller's buffers, and stays there until its receivers have it.
  bool result_stays = false;
  /// The result may be written straight into the receivers' outputs.
  bool delivers = false;
  /// It copies a message to the output, and the next slice begins by sending input to one rank.
  bool refills = false;
  int divisor = 1;
  std::size_t lag = 0;
};

struct Program {
  std::vector<Instruction> instructions;
  std::vector<int> memory_targets;
  std::vector<int> network_targets;
  std::vector<int> network_peers;  ///< Sources and targets.
  kernels::Kernel reduce = nullptr;

  std::size_t slices = 1;
  std::size_t passes = 1;  ///< Through the instructions: the slices and the largest lag.
  std::size_t stride = 0;  ///< Elements from one slice to the next.
  std::size_t element_bytes = 0;
  std::size_t partial_bytes = 0;

  std::size_t input_count = 0;
  std::size_t output_count = 0;
  bool signs_each_pair = false;  ///< A message's signature has the count of its own share.
  bool accepts_delivery = false;
  bool streams = false;  ///< The output is too large for the cache to be of use.

  // The workspace is `scratch_areas` areas for the slices in flight, and then room for staging.
  std::size_t scratch_areas = 1;
  std::size_t scratch_bytes = 0;
  std::size_t staging_bytes = 0;
  std::size_t longest_message = 0;  ///< In bytes, at most.

  // For those who ask what ran.
  Collective collective{};
  int root = 0;
  std::string algorithm;
};

/// What a program is compiled for.
struct Workload {
  DataType type;
  Op op;
  std::size_t count;  ///< Of the vector, or of each share.
  /// Uneven shares, by rank. They differ between the two buffers only in an all-to-all.
  std::span<const std::size_t> input_counts;
  std::span<const std::size_t> output_counts;
  bool in_place;
};

/// The rank that compiles, and its limits.
struct RankContext {
  int rank = 0;
  std::vector<int> local_of_rank;  ///< -1 for ranks that are reached over the network.
  std::size_t message_bytes = 0;   ///< The same on all ranks, and enough for 8 bytes from each.
  std::size_t cache_bytes = 0;
};

Program compile(const schedule::Schedule& schedule, const Workload& workload,
                const RankContext& context);

}  // namespace ringway::exec

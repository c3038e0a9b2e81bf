// A program is one rank's steps of a schedule, compiled for one kind of call. Sizes, offsets, links
// and kernels are all resolved, so that the executor decides as little as possible.
//
// Each step becomes one instruction, which runs once for each slice, in the order that
// schedule/pipeline.hpp describes. docs/glossary.md has a drawing of pieces and slices.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/collective.hpp"
#include "kernels/kernels.hpp"
#include "transport/shm/shm_step.hpp"

namespace ringway::exec {

/// A run of chunks that are adjacent in every buffer, so that one kernel call handles them. All
/// fields count elements.
struct Extent {
  /// These are the offsets of the first slice in the three buffers.
  std::size_t input = 0;
  std::size_t output = 0;
  std::size_t scratch = 0;
  std::size_t length = 0;  ///< A full slice has this many elements; the last may have fewer.
  std::size_t total = 0;   ///< The vector or the block ends this far after the offset.

  /// Returns the length in the slice that starts `skipped` elements after the first.
  [[nodiscard]] std::size_t count(std::size_t skipped) const {
    return std::min(length, total - std::min(total, skipped));
  }
};

/// Says which features an instruction needs. The executor's inner step is compiled once for each
/// path, without the code that the path does not need.
enum class Path : std::uint8_t {
  // Only small programs have these paths. All but the last lead to small_steps.hpp.
  small_copy,     ///< It copies the input to the output.
  small_send,     ///< It sends from one of the caller's buffers to one neighbour.
  small_fan_out,  ///< It does the same for several neighbours.
  small_receive,  ///< It copies a message to the output.
  small_pair,     ///< It reduces a message and the input, and writes only the output.
  small,

  send,     ///< It copies from one of the caller's buffers to one neighbour.
  receive,  ///< It copies a neighbour's message to the output.
  shm,      ///< It has one extent, and uses neither scratch nor the network, like all those above.
  general,
};

/// Reduces its sources, or copies the only one, and writes the result to all its targets.
struct Instruction {
  enum class From : std::uint8_t { input, output, scratch, shm, network };
  struct Source {
    From from;
    std::uint16_t element_bytes;
    bool wide;  ///< The elements are float32 where the caller's type is a 16-bit float.
    int rank;   ///< A message comes from this rank of the communicator.
  };

  std::vector<Extent> extents;  ///< A message holds the extents in this order, with no gaps.
  std::vector<Source> sources;  ///< They stand in the order of the reduction.
  transport::ShmPeers shm;      ///< Its senders are the `From::shm` sources, in the same order.
  std::vector<int> network_targets;
  bool to_output = false;
  bool to_scratch = false;

  Path path = Path::general;
  bool copies = false;      ///< The result is the only source, byte for byte.
  bool wide = false;        ///< The result is float32 where the caller's type is a 16-bit float.
  bool is_partial = false;  ///< The result lacks some ranks' data, even if it is in the output.
  std::uint16_t element_bytes = 0;  ///< This is the size of the result's elements.
  /// The result is in one of the caller's buffers, and stays there until its receivers have it.
  bool result_stays = false;
  /// The instruction copies a message to the output, and the next slice begins by sending input to
  /// one neighbour. One kernel call may then empty the message's slot and fill it again.
  bool refills = false;
  /// The instruction sends a block that is whole from the start of the call, and never changes.
  bool may_lend = false;
  /// It copies such a block to the output. In a call that lends, it does so a batch at a time.
  bool copies_batches = false;
  /// The kernel prefetches the source with this index, which is the input or a neighbour's message.
  std::optional<std::uint16_t> prefetched;
  /// Unless this is 0, a result in a slot is sent in portions of this many elements.
  std::uint32_t portion = 0;
  int divisor = 1;  ///< An instruction that finishes an average divides by the rank count.
  std::size_t lag = 0;
  bool starts_round = false;

  /// Returns the size of the first extent's result, in a full slice.
  [[nodiscard]] std::size_t first_bytes() const { return extents.front().length * element_bytes; }
};

struct Program {
  std::vector<Instruction> instructions;
  // These lists cover all the instructions, and have no duplicates.
  std::vector<int> shm_receivers;  ///< They are local ranks.
  std::vector<int> shm_senders;
  std::vector<int> network_targets;
  std::vector<int> network_peers;  ///< The program sends to these ranks or receives from them.
  kernels::Kernel reduce = nullptr;
  kernels::PairKernel reduce_pair = nullptr;
  /// The program has one pass, none of its instructions needs `Path::general`, and all its messages
  /// fit into small slots. It then needs none of the preparations for longer data.
  bool is_small = false;

  std::size_t slices = 1;
  std::size_t strands = 1;
  std::size_t link_depth = 0;     ///< A network link must queue this many messages.
  std::size_t passes = 1;         ///< A program without instructions has none.
  std::size_t stride = 0;         ///< One slice starts this many elements after the one before.
  std::size_t element_bytes = 0;  ///< This is the size of the caller's type.
  std::size_t partial_bytes = 0;  ///< This is the size of the type of partial results.

  std::size_t input_count = 0;
  std::size_t output_count = 0;
  /// Each message's signature holds the count of its own block, because in an uneven all-to-all
  /// only the two ranks of a pair know that count.
  bool signs_each_pair = false;
  bool accepts_puts = false;  ///< Neighbours may write results straight into the output.
  bool streams = false;       ///< The output is not in the cache, and its stores bypass the cache.
  bool takes_turns = false;   ///< See `Schedule::takes_turns`.
  bool leads_by_cpu = false;  ///< See `Schedule::leads_by_cpu`.
  bool may_borrow = false;    ///< The call only copies, and has several slices.
  /// This is set if some instruction may lend. It is the only part of a program that runs change.
  mutable std::optional<transport::LendingRecord> lending;

  // The workspace has one scratch area for each slice in flight, followed by room for staging.
  std::size_t scratch_areas = 1;
  std::size_t scratch_bytes = 0;  ///< This is the size of one area.
  std::size_t staging_bytes = 0;
  std::size_t max_message_bytes = 0;

  // The executor does not use these. Traces and `last_algorithm` report them.
  Collective collective{};
  int root = 0;
  std::string algorithm;
};

}  // namespace ringway::exec

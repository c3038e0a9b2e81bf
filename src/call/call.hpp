// A collective or point-to-point call as its caller made it, and the check of its arguments.
#pragma once

#include <ringway/communicator.hpp>

#include "call/signature.hpp"

namespace ringway::call {

/// A buffer that the collective does not use on this rank is ignored.
struct Call {
  Collective collective = Collective::barrier;
  ConstView in{};
  View out{};
  Op op = Op::sum;
  int root = 0;  ///< In a send or a receive, this is the other rank.
  Purpose purpose = Purpose::plain;
  std::uint64_t tag = 0;
  Counts in_counts{};  ///< An uneven call sets both lists, with one count for each rank.
  Counts out_counts{};
  /// If this is set, it replaces `op`, and both buffers count bytes. Such a call is never started.
  const CustomOp* custom = nullptr;
};

/// The addresses at which a program reads a call's input and writes its output.
struct Buffers {
  const std::byte* input = nullptr;
  std::byte* output = nullptr;
  /// An in-place program expects this rank's block at the block's own offset in the larger buffer.
  /// If the caller has it elsewhere, one of these is set: the input is moved into place before the
  /// program runs, or the output is moved to the caller's address afterwards.
  const std::byte* move_input_from = nullptr;
  std::byte* move_output_to = nullptr;
  bool in_place = false;
  const CustomOp* custom = nullptr;
};

/// Fills in `signature`, except for its sequence number, and `buffers`. Throws an invalid-argument
/// error if the arguments are wrong on this rank. It reads none of the data.
void check_call(const Call& call, int rank, int ranks, Signature& signature, Buffers& buffers);
/// Does the same for a send or a receive, with no indirect call.
void check_message(const Call& call, int rank, int ranks, Signature& signature, Buffers& buffers);

}  // namespace ringway::call

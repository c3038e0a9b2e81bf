#pragma once

#include <ringway/communicator.hpp>

#include "call/signature.hpp"

namespace ringway::call {

/// A call as its caller made it. A buffer that the collective does not use on this rank is ignored.
struct Call {
  Collective collective = Collective::barrier;
  ConstView in{};
  View out{};
  Op op = Op::sum;
  int root = 0;  ///< For a send or a receive, the other rank.
  Purpose purpose = Purpose::plain;
  std::uint64_t tag = 0;
  Counts in_counts{};  ///< Both are set in an uneven call.
  Counts out_counts{};
};

/// Where a program finds a call's data.
struct Buffers {
  const std::byte* input = nullptr;
  std::byte* output = nullptr;
  /// An in-place call whose own share was not at its position moves it there first, or away last.
  const std::byte* move_input_from = nullptr;
  std::byte* move_output_to = nullptr;
  bool in_place = false;
};

/// Throws if the arguments are wrong on this rank. The signature gets no sequence number.
void check_call(const Call& call, int rank, int ranks, Signature& signature, Buffers& buffers);

}  // namespace ringway::call

// A schedule says which rank sends which piece to which other rank, and which rank reduces it. A
// schedule knows no sizes, element types or transports.
//
// A collective's data is cut into numbered *pieces*. Each rank has an input, an output and a
// scratch area, all indexed by piece, and runs a list of *steps*. Large data is also cut into
// *slices*. A slice holds a bounded range of every piece, called a *chunk*, and the steps run once
// for each slice, in the order that pipeline.hpp describes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/collective.hpp"
#include "schedule/placement.hpp"

namespace ringway::schedule {

/// A range of consecutive pieces.
struct Pieces {
  int first = 0;
  int count = 1;

  [[nodiscard]] int end() const { return first + count; }
  /// Cuts the range into `parts` equal parts, and returns the part with the number `index`.
  [[nodiscard]] Pieces part(int index, int parts) const {
    return {first + (index * (count / parts)), count / parts};
  }
  bool operator==(const Pieces&) const = default;
};

/// The form of a piece says how far its reduction has come, and so gives its element type. A
/// `partial` piece has the type that `partial_type` gives, and the others have the caller's type.
/// The step that makes a `result` does the rounding, and the division of an average.
enum class Form : std::uint8_t { original, partial, result };

enum class Place : std::uint8_t { input, output, scratch, peer };

/// An operand is where a step reads or writes: a buffer of the step's own rank, or the next message
/// from or to a peer.
struct Operand {
  Place place;
  Form form;
  int peer = -1;

  bool operator==(const Operand&) const = default;
};

inline constexpr Operand kInput{Place::input, Form::original};
inline constexpr Operand kOutput{Place::output, Form::result};
inline constexpr Operand kScratch{Place::scratch, Form::partial};

constexpr Operand message(int peer, Form form) { return {Place::peer, form, peer}; }

inline bool has_place(std::span<const Operand> operands, Place place) {
  return std::ranges::count(operands, place, &Operand::place) > 0;
}

/// A step that repeats moves on by `shift` pieces each time, and wraps around inside `within`.
struct Repeat {
  int times = 1;
  int shift = 0;
  Pieces within{};
};

/// A step reduces its sources, or copies its only source, to all its targets in one pass. The
/// sources are combined in the order of `left_operands`. All targets have the same form.
struct Step {
  Pieces pieces{};
  std::vector<Operand> sources{};
  std::vector<Operand> targets{};
  Repeat repeat{};
  /// The step works on the slices that began this many passes earlier. A tree needs that to send
  /// up and down at the same time.
  int lag = 0;
  /// Two channels have no piece or link in common, so their steps do not depend on each other.
  int channel = 0;
  bool starts_round = false;  ///< See pipeline.hpp.
};

/// A shape holds bounds over all ranks. Every rank derives the same slices from these bounds,
/// without making the other ranks' steps.
struct Shape {
  int pieces = 1;
  int widest_message = 1;  ///< No message has more pieces than this.
  /// No rank has more pieces than this in its scratch area, or arriving for one step.
  int footprint = 1;
  int max_lag = 0;
  /// This is `footprint` without the messages between local ranks, which never wait for a round.
  int strand_footprint = footprint;
};

inline constexpr int kNobody = -1;

struct Schedule {
  Collective collective = Collective::all_reduce;
  int ranks = 1;
  /// Switches are further participants, numbered from `ranks` up, with no input or output. A
  /// schedule that has switches can be verified and simulated, but not executed.
  int switches = 0;
  int root = 0;
  Shape shape{};
  /// If the collective has blocks, this gives the rank whose block each piece is, or `kNobody` for
  /// an empty filler piece. In an all-to-all, piece j is what a rank exchanges with rank j.
  std::vector<int> owners{};
  /// This function makes one participant's steps, without making those of the others.
  std::function<std::vector<Step>(int participant)> steps{};
  /// Only a two-level schedule on several hosts has this. The ranks of one host are then *local* to
  /// each other: they receive each other's messages in the round that sends them, whatever the
  /// number of strands.
  std::shared_ptr<const Placement> hosts{};
  /// Groups of ranks take turns, so a rank that waits should leave its core to the others.
  bool takes_turns = false;
  /// One rank works for all on its CPU. While it waits for another CPU, they have nothing to do.
  bool leads_by_cpu = false;

  [[nodiscard]] bool are_local(int rank, int other) const {
    return hosts && hosts->location(rank).host == hosts->location(other).host;
  }
};

/// Returns the steps with every repeat written out.
std::vector<Step> unrolled(const std::vector<Step>& steps);

}  // namespace ringway::schedule

// A schedule says who sends which piece to whom, and who reduces it. It knows no sizes, element
// types or transports.
//
// A collective's data is cut into numbered *pieces*. Each rank has an input, an output and a
// scratch area, all indexed by piece, and runs a list of *steps*. Large data is also cut into
// *slices*, each holding a bounded part of every piece, and the steps run once for each slice.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "base/collective.hpp"

namespace ringway::schedule {

/// Every transport lets a rank be at least this many messages ahead of a receiver, and the verifier
/// shows that no schedule needs more.
inline constexpr int kLinkDepth = 4;

struct Pieces {
  int first = 0;
  int count = 1;

  [[nodiscard]] int end() const { return first + count; }
  /// Part `index` of `parts` equal ones.
  [[nodiscard]] Pieces part(int index, int parts) const {
    return {first + (index * (count / parts)), count / parts};
  }
  bool operator==(const Pieces&) const = default;
};

/// How far a piece has come, which gives its element type: `partial` has `partial_type`, and the
/// others the caller's. Rounding, and an average's division, happen where a `result` is made.
enum class Form : std::uint8_t { original, partial, result };

enum class Place : std::uint8_t { input, output, scratch, peer };

/// Where a step reads or writes: a buffer of its own rank, or the next message from or to a peer.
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

/// A step that repeats moves on by `shift` pieces each time, wrapping round inside `within`.
struct Repeat {
  int times = 1;
  int shift = 0;
  Pieces within{};
};

/// Reduces the sources, or copies the only one, to all the targets in one pass. Sources combine in
/// the order of `left_operands`. Targets share one form.
struct Step {
  Pieces pieces{};
  std::vector<Operand> sources{};
  std::vector<Operand> targets{};
  Repeat repeat{};
  /// The step works this many slices behind the newest, which keeps a pipeline full.
  int lag = 0;
  /// Channels have no piece or link in common, so nothing orders their steps but their thread.
  int channel = 0;
};

/// Bounds over all ranks, from which each derives the same slices without the others' steps.
struct Shape {
  int pieces = 1;
  int widest_message = 1;  ///< In pieces.
  int footprint = 1;       ///< The most pieces in a rank's scratch, or arriving for one step.
  int max_lag = 0;
};

/// No call's scratch, or staging, is larger.
inline constexpr std::size_t kWorkspaceLimit = std::size_t{16} << 20U;

/// The most bytes that a slice may have of each piece.
constexpr std::size_t max_chunk_bytes(Shape shape, std::size_t message_bytes) {
  return std::min(message_bytes / shape.widest_message,
                  kWorkspaceLimit / shape.footprint / (shape.max_lag + 1));
}

inline constexpr int kNobody = -1;

struct Schedule {
  Collective collective = Collective::all_reduce;
  int ranks = 1;
  /// Participants numbered from `ranks` up, with no input or output. The executor cannot run them.
  int switches = 0;
  int root = 0;
  Shape shape{};
  /// For collectives with shares: whose share each piece is, or `kNobody` for an empty filler.
  /// In an all-to-all, piece j is what a rank exchanges with rank j.
  std::vector<int> owners{};
  /// Makes one participant's steps, without the others'.
  std::function<std::vector<Step>(int participant)> steps{};
};

/// The steps with their repeats written out.
std::vector<Step> unrolled(const std::vector<Step>& steps);

}  // namespace ringway::schedule

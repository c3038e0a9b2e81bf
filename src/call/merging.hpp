// The parts of `all_reduce_v` that are the same on a rank, on its GPU and on a coordinator.
//
// Each rank has a *payload* of any size. A caller's merge function joins two payloads at a time, up
// the tree of schedule/merge_tree.hpp, and the result is broadcast.
#pragma once

#include <functional>
#include <string>

#include <ringway/merge.hpp>

#include "base/errors.hpp"
#include "call/signature.hpp"

namespace ringway::call {

inline constexpr std::size_t kMaxMergeNameLength = 255;

void check_merge_name(std::string_view name);
Signature merge_signature(std::string_view merge_name);

/// The ranks whose payloads one merge joins: [first, middle) on the left and [middle, end) on the
/// right.
struct MergeRanges {
  int first;
  int middle;
  int end;
};

/// Stores a rank's payloads and moves them, in host or device memory. The engine calls it for each
/// step of the merge tree, after the two ranks have exchanged the payload's length.
class Payloads {
 public:
  Payloads() = default;
  Payloads(const Payloads&) = delete;
  Payloads& operator=(const Payloads&) = delete;
  virtual ~Payloads() = default;

  /// Returns the size of the payload that this rank holds. At first that is the caller's payload.
  [[nodiscard]] virtual std::size_t size() const = 0;
  /// Receives a payload, and merges it into the held one as the right operand.
  virtual void merge_from(int sender, std::size_t bytes, const MergeRanges& ranges) = 0;
  virtual void send(int to) = 0;
  /// Turns the merge of all payloads into the result. Only rank 0 calls this function.
  virtual void finish() = 0;
  /// Sends the result from rank 0 to all ranks.
  virtual void broadcast(std::size_t bytes) = 0;
};

// The functions below throw a `DetailedError` whose text has no subject, such as "passed a payload
// over the limit". Their caller puts the name of the rank or the coordinator before it.

void check_payload_size(std::size_t bytes, std::size_t limit);
/// Calls `merge`, which runs a caller's code and returns the size of the result. Throws if that
/// code throws, or if the size is over `limit`.
void run_merge(const MergeRanges& ranges, std::size_t limit,
               const std::function<std::size_t()>& merge);

/// Runs a caller's merge on the host, with the checks of `run_merge`.
class GuardedMerge {
 public:
  GuardedMerge(const NamedMerge& merge, std::size_t limit) : merge_(merge), limit_(limit) {}

  [[nodiscard]] Bytes merge(ByteView left, ByteView right, const MergeRanges& ranges) const;
  [[nodiscard]] Bytes finish(Bytes merged) const;
  /// Checks the size of a payload that a rank passed in.
  void check_size(std::size_t bytes) const { check_payload_size(bytes, limit_); }

 private:
  const NamedMerge& merge_;
  std::size_t limit_;
};

}  // namespace ringway::call

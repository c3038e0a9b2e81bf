// What `all_reduce_v` needs wherever its merge runs: on a rank, its GPU or a coordinator.
#pragma once

#include <string>

#include <ringway/merge.hpp>

#include "base/errors.hpp"
#include "call/signature.hpp"

namespace ringway::call {

inline constexpr std::size_t kMaxMergeNameLength = 255;

void check_merge_name(std::string_view name);
Signature signature_of(std::string_view merge_name);

/// The left payload is of the ranks from `first` up to `middle`, and the right one of the rest up
/// to `end`.
struct Merger {
  int first;
  int middle;
  int end;
};

/// Where a rank keeps its payloads, and how they travel. Their lengths have been exchanged.
class Payloads {
 public:
  Payloads() = default;
  Payloads(const Payloads&) = delete;
  Payloads& operator=(const Payloads&) = delete;
  virtual ~Payloads() = default;

  /// Of the payload that this rank holds, which is at first its own.
  [[nodiscard]] virtual std::size_t size() const = 0;
  /// Receives a payload and merges it in, on the right.
  virtual void merge_from(int sender, std::size_t bytes, const Merger& merger) = 0;
  virtual void send(int to) = 0;
  /// Makes the result out of the merge of all payloads, on rank 0.
  virtual void finish() = 0;
  virtual void broadcast(std::size_t bytes) = 0;
};

// The rest throw a `DetailedError`, whose text continues a sentence about whoever tried.

void check_payload_size(std::size_t bytes, std::size_t limit);
/// `merge` runs a caller's code, and returns the size of its result.
void attempt_merge(const Merger& merger, std::size_t limit,
                   const std::function<std::size_t()>& merge);

/// Runs a caller's merge on the host.
class GuardedMerge {
 public:
  GuardedMerge(const NamedMerge& merge, std::size_t limit) : merge_(merge), limit_(limit) {}

  [[nodiscard]] Bytes merge(ByteView left, ByteView right, const Merger& merger) const;
  [[nodiscard]] Bytes finish(Bytes merged) const;
  /// Of a rank's own payload.
  void check_size(std::size_t bytes) const { check_payload_size(bytes, limit_); }

 private:
  const NamedMerge& merge_;
  std::size_t limit_;
};

}  // namespace ringway::call

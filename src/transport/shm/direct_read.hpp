// Lets a receiver copy a long message straight out of the sender's ordinary memory.
//
// The kernel does the copy, so that the data crosses once, and not into a slot and out again. But
// it has to pin each page, and containers often forbid the call. So a sender *lends* its buffer
// only to receivers that have shown that they can read it, and only where it has timed that as
// faster.
//
// Nobody ever writes to another rank's memory in this way. Each rank has a random token, and every
// read fetches the sender's token after the data. A sender whose call fails erases its token before
// its caller gets the buffer back. So a read that a failure overtook is recognised and thrown away,
// and so is a read from another process that has taken a dead sender's number.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/names.hpp"
#include "transport/shm/host_links.hpp"
#include "transport/shm/timed_choice.hpp"

namespace ringway::transport {

enum class DirectReads : std::uint8_t { where_faster, never, always };
Names<DirectReads> names_of(DirectReads /*tag*/);

inline constexpr TrialPlan kLendingTrials{
    .period = 512, .timed = 3, .warm_up = 1, .before_first = 32, .margin = 1};

/// What a rank has learnt about lending in one kind of call.
struct LendingRecord {
  TimedChoice<kLendingTrials> choice;
  const std::byte* readable = nullptr;  ///< The kernel could read the buffer at this address.
  std::optional<Deadline> start;        ///< This is set during a call that counts for `choice`.
};

class DirectReader {
 public:
  /// One read has at most this many bytes, so that the receiver soon looks for failures again.
  static constexpr std::size_t kMaxBytes = 4 * kMiB;

  DirectReader(HostLinks& links, int neighbours, DirectReads mode);
  DirectReader(const DirectReader&) = delete;
  DirectReader& operator=(const DirectReader&) = delete;
  ~DirectReader() { revoke(); }

  /// A call that may borrow tells its senders when it began, and whether it can read their memory.
  void greet(std::span<const int> senders);
  /// Returns whether the call that begins now should lend `buffer` to the `receivers`.
  bool begin_lending(LendingRecord& record, std::span<const std::byte> buffer,
                     std::span<const int> receivers) const;
  /// Ends that call. The time before its last receiver began does not count against its way.
  /// If the sender `has_other_work`, the time of its own core counts too.
  void end_lending(LendingRecord& record, std::span<const int> receivers,
                   bool has_other_work) const;

  /// Fills `to` from `address` in the sender. Returns false if the sender has failed or is gone,
  /// and throws if the system refuses the read for another reason.
  [[nodiscard]] bool read(int sender, std::uintptr_t address, std::span<std::byte> to) const;
  /// Makes all reads from this rank fail, including those that are under way.
  void revoke() { token_ = 0; }

 private:
  HostLinks& links_;
  DirectReads mode_;
  std::atomic<std::uint64_t> token_ = 0;
  std::vector<bool> has_tried_;  // The index is a local rank.
};

}  // namespace ringway::transport

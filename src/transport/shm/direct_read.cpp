#include "transport/shm/direct_read.hpp"

#include <algorithm>
#include <array>
#include <system_error>

#include "base/errors.hpp"
#include "os/entropy.hpp"
#include "os/process_memory.hpp"

namespace ringway::transport {
namespace {

/// For a shorter buffer, the system call alone takes as long as the copy that it saves.
constexpr std::size_t kMinLentBytes = 128 * kKiB;

/// Reads `to` and then the lender's token. Returns the system's error, or `no_such_process` if the
/// token is not the one that was published.
std::errc read_with_token(const Lender& lender, std::uintptr_t address, std::span<std::byte> to) {
  std::uint64_t token = 0;
  const std::array parts{
      os::RemotePart{address, to},
      os::RemotePart{lender.token_address, std::as_writable_bytes(std::span(&token, 1))}};
  const std::errc error = os::read_process_memory(lender.process, parts);
  return error == std::errc{} && token != lender.token ? std::errc::no_such_process : error;
}

}  // namespace

Names<DirectReads> names_of(DirectReads /*tag*/) {
  static constexpr auto kNames =
      std::to_array<Named<DirectReads>>({{"auto", DirectReads::where_faster},
                                         {"never", DirectReads::never},
                                         {"always", DirectReads::always}});
  return kNames;
}

DirectReader::DirectReader(HostLinks& links, int neighbours, DirectReads mode)
    : links_(links), mode_(mode), has_tried_(neighbours) {
  if (mode == DirectReads::never) return;
  std::uint64_t token = 0;
  os::fill_random({reinterpret_cast<std::uint8_t*>(&token), sizeof token});
  token_ = token |= 1U;
  links.doorbell().publish({os::process_id(), reinterpret_cast<std::uintptr_t>(&token_), token});
}

void DirectReader::greet(std::span<const int> senders) {
  if (mode_ == DirectReads::never) return;
  const Deadline now = Clock::now();
  for (const int sender : senders) {
    const ShmLink& link = links_.link(sender);
    link.announce_begin(now);
    const Lender* const lender = has_tried_[sender] ? nullptr : link.peers_lender();
    if (lender == nullptr) continue;
    has_tried_[sender] = true;
    if (read_with_token(*lender, 0, {}) == std::errc{}) link.accept_loans();
  }
}

bool DirectReader::begin_lending(LendingRecord& record, std::span<const std::byte> buffer,
                                 std::span<const int> receivers) const {
  const auto can_read = [&](int rank) { return links_.link(rank).peer_accepts_loans(); };
  if (!std::ranges::all_of(receivers, can_read)) return false;
  if (mode_ == DirectReads::where_faster) {
    if (buffer.size() < kMinLentBytes) return false;
    record.start = Clock::now();
    for (const int receiver : receivers) links_.link(receiver).mark_first_message();
    if (!record.choice.is_other()) return false;
  }
  // A device's memory cannot be pinned, and a process that changes its user stops being readable.
  if (record.readable != buffer.data() && os::can_pin(buffer)) record.readable = buffer.data();
  return record.readable == buffer.data() && os::lets_peers_read();
}

void DirectReader::end_lending(LendingRecord& record, std::span<const int> receivers,
                               bool has_other_work) const {
  if (!record.start) return;
  Deadline start = *record.start;
  record.start.reset();
  const Deadline now = Clock::now();
  // Slots take the time of two cores, and the sender may fill them before the receivers begin. A
  // direct read takes only the time of the receiver.
  if (has_other_work && !record.choice.is_other())
    return record.choice.record(1, 2 * (now - start));
  for (const int receiver : receivers) start = std::max(start, links_.link(receiver).peer_began());
  record.choice.record(1, now - start);
}

bool DirectReader::read(int sender, std::uintptr_t address, std::span<std::byte> to) const {
  const Lender& lender = *links_.link(sender).peers_lender();
  const std::errc error = read_with_token(lender, address, to);
  if (error == std::errc{}) return true;
  // A sender that has failed may have unmapped the buffer, or even its token.
  const std::errc of_token = read_with_token(lender, 0, {});
  if (of_token == std::errc::no_such_process || of_token == std::errc::bad_address) return false;
  throw Error(
      ErrorCode::system,
      fmt::format("cannot read a neighbour's buffer any more ({}); set RINGWAY_DIRECT_READS=never",
                  std::make_error_code(error).message()));
}

}  // namespace ringway::transport

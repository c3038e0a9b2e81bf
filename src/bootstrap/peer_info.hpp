#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "bootstrap/settings.hpp"
#include "os/file_inbox.hpp"
#include "os/interfaces.hpp"
#include "transport/ucx/ucx.hpp"

namespace ringway::bootstrap {

/// Raised whenever ranks of two versions could no longer work together.
inline constexpr int kProtocolVersion = 1;
/// Of a card as text, with room for a message around it.
inline constexpr std::size_t kMaxPeerInfoBytes = 256 * kKiB;

/// What a rank tells all others when a communicator starts.
struct PeerInfo {
  std::string host;
  std::string kernel;
  std::string memory;
  std::vector<os::Rail> rails;  ///< Where it listens; at least one.
  std::string inbox;
  std::string ucx;  ///< Its worker's address, in hexadecimal.
  std::vector<int> cpus;
  std::size_t cache_bytes = 0;
  std::string token;  ///< Random. It tells this rank of this communicator from all others.

  [[nodiscard]] std::string serialize() const;
  /// Throws a `std::exception` for anything but a card.
  static PeerInfo parse(std::string_view text);
};

/// The places where a rank can be reached, opened before its card announces them.
struct Endpoint {
  /// It listens on each of the rails, but at no address of the `earlier` cards: one of those that
  /// is free is a dead rank's, and must go on refusing its callers.
  Endpoint(std::span<const os::Rail> rails, const Settings& settings,
           std::span<const PeerInfo> earlier = {});

  std::vector<os::FileDescriptor> listeners;
  os::FileInbox inbox;
  std::unique_ptr<transport::UcxWorker> ucx;
  PeerInfo peer_info;
};

/// All that a communicator is built from.
struct JoinResult {
  int rank = 0;
  Endpoint endpoint;
  std::vector<PeerInfo> peer_infos{};  ///< By rank.
  std::vector<int> former_ranks{};     ///< By rank.
};

/// Such as "rank 2 (host a), rank 5 (host b)", cut short after a few. `peer_infos` is by rank, and
/// may be empty if no host is known.
std::string name_ranks(std::span<const int> ranks, std::span<const PeerInfo> peer_infos);

}  // namespace ringway::bootstrap

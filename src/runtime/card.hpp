#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "transport/shared_file.hpp"
#include "transport/socket.hpp"

namespace ringway {

/// Raised whenever ranks of two versions could no longer work together.
inline constexpr int kProtocolVersion = 1;

/// What a rank tells all others when a communicator starts.
struct Card {
  std::string host;
  std::string kernel;
  std::string memory;
  std::string address;  ///< Of its listener.
  std::string inbox;
  std::vector<int> cpus;
  std::size_t cache_bytes = 0;
  std::uint64_t random = 0;  ///< Rank 0's tells this communicator's connections from all others.

  [[nodiscard]] std::string serialize() const;
  static Card parse(std::string_view text);
};

/// The places where a rank can be reached, opened before its card announces them.
struct Endpoint {
  Endpoint(const Address& interface, const std::string& host);

  FileDescriptor listener;
  FileInbox inbox;
  Card card;
};

/// Such as "rank 2 (host a), rank 5 (host b)", cut short after a few. `cards` is by rank, and may
/// be empty if no host is known.
std::string name_ranks(std::span<const int> ranks, std::span<const Card> cards);

}  // namespace ringway

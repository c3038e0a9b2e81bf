#include "control/failure_broadcast.hpp"

#include <algorithm>

namespace ringway::control {

bool FailureBroadcast::record(const Error& error) {
  if (error_) return false;
  error_ = error;
  has_failed_.store(true, std::memory_order_release);
  return true;
}

std::vector<int> FailureBroadcast::recipients(std::vector<int> connected_peers) const {
  // Connected peers come first, because they can be told even if no new socket can be opened.
  std::vector<int> ranks = std::move(connected_peers);
  const int size = static_cast<int>(is_informed_.size());
  for (int distance = 1; distance < size; distance *= 2) {
    for (const int peer : {(rank_ + distance) % size, (rank_ + size - distance) % size}) {
      if (std::ranges::count(ranks, peer) == 0) ranks.push_back(peer);
    }
  }
  std::erase_if(ranks, [&](int peer) -> bool { return is_informed_[peer]; });
  return ranks;
}

void FailureBroadcast::attach(int peer, ControlMessage& message) {
  if (!error_ || is_informed_[peer]) return;
  message.failure = error_;
  mark_informed(peer);
}

}  // namespace ringway::control

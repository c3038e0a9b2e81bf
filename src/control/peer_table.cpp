#include "control/peer_table.hpp"

#include <utility>

namespace ringway::control {
namespace {

/// Unlimited queries would fill the socket of a stopped peer, and then this rank's memory.
constexpr std::size_t kMaxUnansweredQueries = 64;

}  // namespace

bool PeerTable::begin_query(int peer) {
  std::vector<Deadline>& unanswered = entries_[peer].unanswered_queries;
  if (unanswered.size() >= kMaxUnansweredQueries) return false;
  unanswered.push_back(Clock::now());
  return true;
}

void PeerTable::record_message(int peer, const ControlMessage& message) {
  Entry& entry = entries_[peer];
  if (message.first_lost >= 0) record_lost(message.first_lost);
  if (!message.ballot.empty()) {
    entry.state.ballot = std::make_shared<const std::string>(message.ballot);
  }
  if (message.status) {
    entry.state.status = message.status;
    entry.state.answered_at = Clock::now();
    std::vector<Deadline>& queries = entry.unanswered_queries;
    if (queries.empty()) return;
    entry.state.asked_at = queries.front();
    queries.erase(queries.begin());
  }
}

void PeerTable::record_disconnect(int peer, Disconnect disconnect) {
  PeerState& state = entries_[peer].state;
  if (!state.disconnect) state.disconnect = std::move(disconnect);
  record_lost(peer);
}

void PeerTable::record_lost(int rank) {
  if (first_lost_.rank < 0 && rank != rank_) first_lost_ = {rank, Clock::now()};
}

}  // namespace ringway::control

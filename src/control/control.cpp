#include "control/control.hpp"

#include <algorithm>

#include "os/thread.hpp"

namespace ringway::control {
namespace {

using namespace std::chrono_literals;

/// Longer than a waiting rank stays silent, its own survey included.
constexpr Duration kStillWaiting = 1s;
constexpr Duration kTimeToSay = 300ms;
/// More would in time fill a frozen peer's socket, which would then pass for a silent host's.
constexpr int kMaxUnanswered = 64;

}  // namespace

Control::Control(int rank, std::span<const bootstrap::PeerInfo> peer_infos,
                 const bootstrap::Settings& settings, std::vector<os::FileDescriptor> listeners,
                 const CallLog& log)
    : rank_(rank),
      peer_infos_(peer_infos),
      log_(log),
      connections_(rank, peer_infos, settings, std::move(listeners), *this),
      peers_(peer_infos.size()) {
  if (peer_infos.size() == 1) return;
  // A ring of connections notices a death that nobody waits on, and can take news to a frozen rank.
  tell((rank + 1) % static_cast<int>(peer_infos.size()), {});
  thread_ = os::start_thread("ringway-service", [this] { serve(); });
  Lock lock(mutex_);
  spoke_at_ = Clock::now();
  wait_until_said(lock);
}

Control::~Control() {
  if (!thread_.joinable()) return;
  Lock lock(mutex_);
  wait_until_said(lock);
  stopping_ = true;
  lock.unlock();
  wakeup_.raise();
  thread_.join();
}

const Error& Control::fail(const Error& error) {
  Lock lock(mutex_);
  record(error);
  wait_until_said(lock);
  return failure();
}

void Control::wait_until_said(Lock& lock) {
  changed_.wait_until(lock, spoke_at_ + kTimeToSay, [this] { return connections_.is_flushed(); });
}

void Control::ask(int peer, std::uint32_t sequence) {
  const Lock lock(mutex_);
  if (peers_[peer].unanswered >= kMaxUnanswered) return;
  ++peers_[peer].unanswered;
  tell(peer, {.question = sequence});
}

PeerState Control::state_of(int peer) const {
  const Lock lock(mutex_);
  return peers_[peer].news;
}

std::pair<int, Deadline> Control::first_missed() const {
  const Lock lock(mutex_);
  return first_missed_;
}

void Control::note_waiting(int held_up_by) {
  const Lock lock(mutex_);
  waiting_ = {held_up_by, Clock::now()};
}

void Control::record_stage(std::uint32_t sequence, Stage stage) {
  const Lock lock(mutex_);
  stages_[sequence] = stage;
  if (stage == Stage::done) stages_.erase(sequence);
}

Answer Control::own_answer(std::uint32_t sequence) const {
  const Lock lock(mutex_);
  return answer_for(sequence);
}

Answer Control::answer_for(std::uint32_t sequence) const {
  return {.sequence = sequence,
          .entered = sequence == 0 || log_.has_entered(sequence),
          .signature = log_.find(sequence),
          .held_up_by = Clock::now() - waiting_.second < kStillWaiting ? waiting_.first : -1,
          .stage = stages_.contains(sequence) ? stages_.at(sequence) : Stage::done};
}

void Control::publish(std::string note) {
  const Lock lock(mutex_);
  note_ = std::move(note);
  spoke_at_ = Clock::now();
  for (Peer& peer : peers_) peer.knows_note = false;
  for (const int peer : connections_.contacts()) tell(peer, {});
}

void Control::request_connections(int peer, std::size_t count) {
  const Lock lock(mutex_);
  if (count <= peers_[peer].lanes_wanted) return;
  peers_[peer].lanes_wanted = count;
  rank_ < peer ? connections_.dial_lanes(peer, count) : tell(peer, {.lanes = count});
  wakeup_.raise();
}

os::FileDescriptor Control::take_connection(int peer, std::size_t lane, Duration longest) {
  Lock lock(mutex_);
  os::FileDescriptor taken;
  changed_.wait_for(lock, longest, [&] {
    taken = connections_.take_connection(peer, lane);
    return taken || has_failed();
  });
  return taken;
}

/// Each rank passes the failure on to those a power of two away, which reaches all in a few hops
/// and around any few that are dead; and to all who might otherwise only see it leave.
void Control::record(const Error& error) {
  if (failure_) return;
  failure_ = error;
  spoke_at_ = Clock::now();
  failed_.store(true, std::memory_order_release);
  changed_.notify_all();
  std::vector<int> ranks = connections_.contacts();
  const int size = static_cast<int>(peer_infos_.size());
  for (int distance = 1; distance < size; distance *= 2) {
    ranks.insert(ranks.end(), {(rank_ + distance) % size, (rank_ + size - distance) % size});
  }
  try {
    for (const int peer : ranks) {
      if (!peers_[peer].knows_failure) tell(peer, {});
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): out of sockets; peers will ask.
  }
}

/// Every message brings the peer up to date.
void Control::tell(int peer, ControlMessage message) {
  Peer& entry = peers_[peer];
  if (entry.news.loss) return;
  if (failure_ && !std::exchange(entry.knows_failure, true)) message.failure = failure_;
  if (!std::exchange(entry.knows_note, true)) message.note = note_;
  message.missed = first_missed_.first;
  connections_.send(peer, message.serialize());
  wakeup_.raise();
}

void Control::hear(int peer, const std::string& text) {
  ControlMessage message = ControlMessage::parse(text, static_cast<int>(peer_infos_.size()));
  Peer& entry = peers_[peer];
  miss(message.missed);
  if (!message.note.empty())
    entry.news.note = std::make_shared<const std::string>(std::move(message.note));
  if (message.failure) {
    entry.knows_failure = true;
    record(*message.failure);
  }
  if (message.answer) {
    entry.news.answer = message.answer;
    entry.news.heard = Clock::now();
    entry.unanswered = 0;
  }
  if (rank_ < peer) connections_.dial_lanes(peer, message.lanes);
  if (message.question) tell(peer, {.answer = answer_for(*message.question)});
}

void Control::lose(int peer, Disconnect loss) {
  if (!peers_[peer].news.loss) peers_[peer].news.loss = std::move(loss);
  miss(peer);
}

void Control::miss(int rank) {
  if (first_missed_.first < 0 && rank != rank_) first_missed_ = {rank, Clock::now()};
}

void Control::serve() {
  Lock lock(mutex_);
  while (!stopping_) {
    try {
      std::vector<os::PollEvent> events = connections_.events();
      events.push_back(wakeup_.event());
      const bool may_sleep = !connections_.has_failed_dial();
      lock.unlock();
      if (may_sleep) os::wait_for(events, 1h);
      lock.lock();
      wakeup_.clear();
      connections_.attend(events);
    } catch (const std::exception& error) {
      if (!lock) lock.lock();
      connections_.stop_listening();
      const std::vector me{rank_};
      record({ErrorCode::system,
              bootstrap::name_ranks(me, peer_infos_) + " failed: " + error.what(), me});
    }
    changed_.notify_all();
  }
}

}  // namespace ringway::control

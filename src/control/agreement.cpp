// Each survivor publishes a note, which its service thread shows to whoever asks: its new card, and
// the ballot that it takes part in. Ballot b is led by rank b modulo the size. The leader waits
// until each rank has joined its ballot, is lost or is overdue, and then puts the members into its
// note. A rank whose leader is lost or overdue moves on to the next ballot, and all who see a
// higher ballot join it.
//
// A rank takes a decision only from its present leader, and a leader that finds one in any note
// takes that instead of making its own. So two decisions can both be taken only by ranks that gave
// each other up, and then the smaller side stops.
#include "control/agreement.hpp"

#include <algorithm>
#include <thread>

#include "base/errors.hpp"
#include "base/interruption.hpp"
#include "control/ballot_state.hpp"

namespace ringway::control {
namespace {

using namespace std::chrono_literals;

/// For a rank that has had its time, such as one that the failure itself gave up on.
constexpr Duration kLastChance = 1s;
constexpr Duration kMaxPause = 100ms;

class Agreement {
 public:
  Agreement(int rank, std::span<const bootstrap::PeerInfo> peer_infos, Duration timeout,
            Control& control, const bootstrap::PeerInfo& own)
      : rank_(rank),
        size_(static_cast<int>(peer_infos.size())),
        peer_infos_(peer_infos),
        timeout_(timeout),
        control_(control),
        peers_(peer_infos.size()) {
    own_.peer_info = own.serialize();
  }

  std::map<int, std::string> reach() {
    publish();
    for (Duration pause = 1ms; own_.decision.empty(); pause = std::min(2 * pause, kMaxPause)) {
      std::this_thread::sleep_for(pause);
      if (is_interrupted()) quit(ErrorCode::aborted, "was interrupted");
      const std::uint32_t ballot = own_.ballot;
      read_notes();
      while (leader() != rank_ && is_out(leader(), start_) && decision_of(leader()).empty())
        ++own_.ballot;
      leader() == rank_ ? lead() : follow();
      if (own_.ballot != ballot || !own_.decision.empty()) publish();
    }
    return own_.decision;
  }

 private:
  struct Peer {
    PeerState news;
    std::optional<BallotState> note;
    Deadline noted;
    std::optional<Deadline> first_asked;
  };

  [[nodiscard]] int leader() const { return static_cast<int>(own_.ballot % size_); }
  void publish() { control_.publish(own_.serialize()); }

  void ask(int rank) {
    if (!peers_[rank].first_asked) peers_[rank].first_asked = Clock::now();
    control_.ask(rank, 0);
  }

  void read_notes() {
    for (int rank = 0; rank < size_; ++rank) {
      Peer& peer = peers_[rank];
      const auto earlier = std::exchange(peer.news, control_.state_of(rank)).note;
      if (peer.news.note == earlier) continue;
      peer.noted = Clock::now();
      const BallotState& note = peer.note.emplace(BallotState::parse(*peer.news.note, size_));
      if (!note.decision.empty() && !note.decision.contains(rank_)) {
        quit(ErrorCode::timeout, "did not take part in time, and the others went on without it");
      }
      if (!note.has_quit) own_.ballot = std::max(own_.ballot, note.ballot);
    }
  }

  [[nodiscard]] const std::map<int, std::string>& decision_of(int rank) const {
    const std::optional<BallotState>& note = peers_[rank].note;
    return note ? note->decision : own_.decision;
  }

  [[nodiscard]] bool is_blamed(int rank) const {
    const Error& failure = control_.failure();
    return (failure.code() == ErrorCode::timeout || failure.code() == ErrorCode::peer_lost) &&
           std::ranges::binary_search(failure.ranks(), rank);
  }

  /// One that has begun keeps its place for as long as it answers. Any gets a last chance, which
  /// began at `warned`.
  [[nodiscard]] bool is_out(int rank, Deadline warned) const {
    const Peer& peer = peers_[rank];
    if (peer.news.loss || (peer.note && peer.note->has_quit)) return true;
    const Deadline now = Clock::now();
    if (now - warned <= kLastChance) return false;
    if (peer.note) return now - std::max(peer.noted, peer.news.heard) > timeout_;
    return is_blamed(rank) || now - start_ > timeout_;
  }

  void follow() {
    own_.decision = decision_of(leader());
    if (own_.decision.empty()) ask(leader());
  }

  void lead() {
    std::map<int, std::string> members{{rank_, own_.peer_info}};
    bool is_complete = true;
    for (int rank = 0; rank < size_; ++rank) {
      if (!decision_of(rank).empty()) {
        own_.decision = decision_of(rank);
        return;
      }
      if (rank == rank_ || is_out(rank, peers_[rank].first_asked.value_or(Clock::now()))) continue;
      const std::optional<BallotState>& note = peers_[rank].note;
      if (note && note->ballot == own_.ballot) {
        members[rank] = note->peer_info;
      } else {
        is_complete = false;
      }
      ask(rank);
    }
    if (!is_complete) return;
    require_quorum(members);
    own_.decision = members;
  }

  /// Ranks that neither answer nor are known to be dead may be going on by themselves. A rank that
  /// was given up cannot even trust a closed port, since the others close theirs when they move on.
  void require_quorum(const std::map<int, std::string>& members) {
    const bool is_outcast =
        std::ranges::all_of(members, [&](const auto& it) { return is_blamed(it.first); });
    std::vector<int> unheard;
    for (int rank = 0; rank < size_; ++rank) {
      const PeerState& news = peers_[rank].news;
      const bool is_accounted_for =
          news.loss ? news.loss->is_certain && !is_outcast : news.heard > start_;
      if (!members.contains(rank) && !is_accounted_for) unheard.push_back(rank);
    }
    if (unheard.size() + (is_outcast && !unheard.empty() ? 1 : 0) <= members.size()) return;
    quit(ErrorCode::peer_lost, fmt::format("is among too few, since {} may be going on elsewhere",
                                           bootstrap::name_ranks(unheard, peer_infos_)));
  }

  [[noreturn]] void quit(ErrorCode code, std::string_view why) {
    own_.has_quit = true;
    publish();
    throw Error(
        code,
        fmt::format("cannot shrink: {} {}", bootstrap::name_ranks({&rank_, 1}, peer_infos_), why),
        {rank_});
  }

  int rank_;
  int size_;
  std::span<const bootstrap::PeerInfo> peer_infos_;
  Duration timeout_;
  Control& control_;
  Deadline start_ = Clock::now();
  BallotState own_;
  std::vector<Peer> peers_;
};

}  // namespace

bootstrap::JoinResult agree_on_survivors(int rank, std::span<const bootstrap::PeerInfo> peer_infos,
                                         const bootstrap::Settings& settings, Control& control) {
  bootstrap::JoinResult joined{
      .endpoint = bootstrap::Endpoint(peer_infos[rank].rails, settings, peer_infos)};
  Agreement agreement(rank, peer_infos, settings.timeout, control, joined.endpoint.peer_info);
  for (const auto& [member, peer_info] : agreement.reach()) {
    if (member == rank) joined.rank = static_cast<int>(joined.peer_infos.size());
    joined.peer_infos.push_back(bootstrap::PeerInfo::parse(peer_info));
    joined.former_ranks.push_back(member);
  }
  return joined;
}

}  // namespace ringway::control

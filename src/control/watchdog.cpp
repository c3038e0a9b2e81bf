#include "control/watchdog.hpp"

#include <algorithm>
#include <thread>

#include "base/errors.hpp"
#include "base/interruption.hpp"

namespace ringway::control {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstQuestion = 100ms;
constexpr Duration kQuestionInterval = 400ms;
/// A rank that left because it heard of a failure is not to blame, and its news may be on the way.
constexpr Duration kGrace = 300ms;
/// A survey ends when no new answer has come for so long.
constexpr Duration kSurveyTime = 500ms;
/// How long a rank leaves the verdict on a timeout to one that is nearer the cause. Otherwise all
/// ranks would survey all.
constexpr Duration kDeference = 1s;
/// Checks are much closer than this, unless the process was suspended.
constexpr Duration kSuspension = 1s;
/// A process that has used a GPU is slow to die, and a GPU library can notice before its
/// connections close.
constexpr Duration kDyingTime = 1s;

bool is_collective(const call::Signature& call) {
  return call.sequence != 0 && !is_point_to_point(call.collective);
}

/// Whether no rank can finish the call before all have entered it.
bool needs_everyone(const call::Signature& call) {
  return is_collective(call) && !has_root(call.collective);
}

std::string title(const call::Signature& call) {
  if (call.sequence == 0) return "start-up";
  return fmt::format("{} {}, {},", is_collective(call) ? "call" : "message", call.sequence,
                     describe(call));
}

std::optional<Answer> answer_about(const PeerState& news, std::uint32_t sequence) {
  return news.answer && news.answer->sequence == sequence ? news.answer : std::nullopt;
}

}  // namespace

void Watchdog::fail_if_interrupted() {
  if (is_interrupted()) blame_self(ErrorCode::aborted, "was interrupted");
}

void Watchdog::check(Stall& stall, const call::Signature& call, int peer, bool link_is_broken) {
  fail_if_interrupted();
  throw_if_failed();
  const Deadline now = Clock::now();
  // When a whole job is suspended and resumed, nobody has kept anyone waiting.
  const Duration pause = now - std::exchange(stall.checked, now);
  if (pause > kSuspension) stall.since += pause;
  const Duration waited = now - stall.since;
  if (waited < std::min(kFirstQuestion, settings_.timeout)) return;
  if (std::exchange(stall.suspect, peer) != peer) stall.suspect_gone_since.reset();

  const PeerState news = control_.state_of(peer);
  const auto answer = answer_about(news, call.sequence);
  const bool is_fresh = now - news.heard < 2 * kQuestionInterval;
  const int behind_peer = answer && is_fresh ? answer->held_up_by : -1;
  const int cause = behind_peer < 0 || behind_peer == rank_ ? peer : behind_peer;
  control_.note_waiting(cause);

  if (is_collective(call) && answer && answer->signature && answer->signature != call) {
    mismatch(call, peer, *answer->signature);
  }
  if (news.loss || link_is_broken) {
    if (!stall.suspect_gone_since) stall.suspect_gone_since = now;
    if (now - *stall.suspect_gone_since < kGrace) return;
    lose(call, peer, news.loss.value_or(Disconnect{"Data connection broken", true}));
  }
  if (waited >= settings_.timeout + (behind_peer < 0 ? 0s : kDeference))
    time_out(call, peer, cause);
  if (waited >= settings_.long_wait()) warn_once(call, waited, peer, cause);
  if (now < stall.next_question) return;
  if (needs_everyone(call) && answer && !answer->entered) check_bystander(call, news.heard);
  control_.ask(peer, call.sequence);
  stall.next_question = now + std::min(waited, kQuestionInterval);
}

/// A rank that was gone while another had yet to enter the call cannot have finished it. So its
/// loss need not wait until the late one has come.
void Watchdog::check_bystander(const call::Signature& call, Deadline still_not_entered) {
  const auto [missed, since] = control_.first_missed();
  if (missed < 0) return;
  const std::optional<Disconnect> loss = control_.state_of(missed).loss;
  if (!loss) return control_.ask(missed, call.sequence);
  if (still_not_entered > since + kGrace) lose(call, missed, *loss);
}

void Watchdog::warn_once(const call::Signature& call, Duration waited, int peer, int cause) {
  if (std::exchange(warned_of_, call) == call) return;
  warn(fmt::format(
      "rank {}: {} has waited {} for {}{}; it fails after {}", rank_, title(call),
      format_duration(std::chrono::floor<std::chrono::duration<int, std::deci>>(waited)),
      name(peer), cause == peer ? "" : ", which is held up by " + name(cause),
      format_duration(settings_.timeout)));
}

/// Each rank that waits for its device watches the ranks after it, up to the next that does so too.
void Watchdog::check_offload(Stall& stall, const call::Signature& call) {
  fail_if_interrupted();
  const Deadline now = Clock::now();
  if (now - stall.since < std::min(kFirstQuestion, settings_.timeout)) return;
  const int size = static_cast<int>(peer_infos_.size());
  if (size == 1) {
    if (now - stall.since >= settings_.timeout) time_out(call, rank_, rank_);
    return;
  }
  int peer = (rank_ + 1) % size;
  for (int left = size - 2; left > 0; --left, peer = (peer + 1) % size) {
    const PeerState news = control_.state_of(peer);
    const auto answer = answer_about(news, call.sequence);
    if (news.loss || !answer || answer->stage != Stage::done) break;
    if (answer->signature && answer->signature != call) break;
    if (!answer->entered && now >= stall.next_question) control_.ask(peer, call.sequence);
  }
  if (peer != stall.suspect) stall.next_question = {};
  check(stall, call, peer, /*link_is_broken=*/false);
}

void Watchdog::offload_failed(const call::Signature& call, std::string_view what_happened) {
  for (const Deadline end = Clock::now() + kDyingTime;
       peer_infos_.size() > 1 && Clock::now() < end;) {
    const std::vector<PeerState> news = survey(call.sequence).news;
    for (int peer = 0; peer < std::ssize(news); ++peer) {
      const PeerState& its = news[peer];
      if (its.answer && its.answer->signature && its.answer->signature != call) {
        mismatch(call, peer, *its.answer->signature);
      }
      if (!its.loss) continue;
      std::this_thread::sleep_for(kGrace);
      lose(call, peer, *its.loss);
    }
    std::this_thread::sleep_for(kFirstQuestion);
  }
  throw Error(blame_self(ErrorCode::system, fmt::format("failed in {} for this reason: {}",
                                                        title(call), what_happened)));
}

void Watchdog::lose(const call::Signature& call, int peer, const Disconnect& loss) {
  if (loss.is_certain) {
    blame(ErrorCode::peer_lost,
          fmt::format("{} is lost: it died or left while {} still needed it ({})", name(peer),
                      title(call), loss.why),
          {peer});
  }
  const Blame verdict = judge_silence(survey(0), peer);
  blame(ErrorCode::peer_lost, fmt::format("{} failed: {} ({})", title(call), verdict.why, loss.why),
        verdict.guilty);
}

/// Ranks get a moment to answer, and to enter the call. All count as having entered number 0.
StatusPoll Watchdog::survey(std::uint32_t sequence) {
  StatusPoll made{rank_, peer_infos_, std::vector<PeerState>(peer_infos_.size()), Clock::now()};
  made.news[rank_].answer = control_.own_answer(sequence);
  made.news[rank_].heard = made.began;
  Deadline deadline = made.began + kSurveyTime;
  for (Duration pause = 2ms;; pause = std::min(2 * pause, kFirstQuestion)) {
    throw_if_failed();
    bool is_complete = true;
    for (int rank = 0; rank < std::ssize(peer_infos_); ++rank) {
      if (rank == rank_) continue;
      PeerState& news = made.news[rank];
      const bool had_answered = made.has_answered(rank);
      news = control_.state_of(rank);
      news.answer = answer_about(news, sequence);
      if (!had_answered && made.has_answered(rank)) deadline = Clock::now() + kSurveyTime;
      if (news.loss || (news.answer && news.answer->entered && made.has_answered(rank))) continue;
      is_complete = false;
      control_.ask(rank, sequence);
    }
    if (is_complete || Clock::now() >= deadline) return made;
    std::this_thread::sleep_for(pause);
  }
}

void Watchdog::mismatch(const call::Signature& mine, int peer, const call::Signature& theirs) {
  if (is_collective(mine) && is_collective(theirs)) {
    // A stray message from an earlier call means that the ranks parted ways there.
    const std::uint32_t sequence =
        call::is_before(theirs.sequence, mine.sequence) ? theirs.sequence : mine.sequence;
    StatusPoll all = survey(sequence);
    // The sender may have left since, but its message speaks for it.
    if (theirs.sequence == sequence) all.news[peer].answer = {sequence, true, theirs};
    if (const auto verdict = judge_mismatch(all)) {
      blame(ErrorCode::mismatch,
            fmt::format("ranks disagree on call {}: {}", sequence, verdict->why), verdict->guilty);
    }
  }
  const auto with_share = [](const call::Signature& call) {
    const bool by_pair =
        call.purpose == call::Purpose::uneven && call.collective == Collective::all_to_all;
    return title(call) + (by_pair ? fmt::format(" a share of {},", call.count) : "");
  };
  blame(ErrorCode::mismatch,
        fmt::format("ranks disagree: {} sent {} where {} expected {} instead", name(peer),
                    with_share(theirs), name(rank_), with_share(mine)),
        {rank_, peer});
}

void Watchdog::time_out(const call::Signature& call, int peer, int cause) {
  const StatusPoll all = survey(is_collective(call) ? call.sequence : 0);
  const Blame verdict = judge_timeout(all).value_or(Blame{
      name(peer) + " did not do its part" + (cause == peer ? "" : ", held up by " + name(cause)),
      {cause}});
  blame(ErrorCode::timeout,
        fmt::format("{} timed out after {}: {}", title(call), format_duration(settings_.timeout),
                    verdict.why),
        verdict.guilty);
}

const Error& Watchdog::blame_self(ErrorCode code, std::string_view what_happened) {
  return control_.fail({code, fmt::format("{} {}", name(rank_), what_happened), {rank_}});
}

void Watchdog::blame(ErrorCode code, const std::string& text, std::vector<int> ranks) {
  throw Error(control_.fail({code, text, std::move(ranks)}));
}

std::string Watchdog::name(int rank) const {
  return bootstrap::name_ranks({&rank, 1}, peer_infos_);
}

}  // namespace ringway::control

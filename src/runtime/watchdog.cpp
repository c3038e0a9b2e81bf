#include "runtime/watchdog.hpp"

#include <algorithm>
#include <thread>

#include <fmt/core.h>

namespace ringway {
namespace {

using namespace std::chrono_literals;

constexpr Duration kQuestionInterval = 100ms;
/// A rank that left because it heard of a failure is not to blame, and its news may be on the way.
constexpr Duration kGrace = 200ms;
constexpr Duration kSurveyTime = 500ms;
/// A process that has used a GPU is slow to die, and NCCL can notice before its connections close.
constexpr Duration kDyingTime = 1s;

bool is_collective(const Signature& call) {
  return call.sequence != 0 && !is_point_to_point(call.collective);
}

std::string title(const Signature& call) {
  if (call.sequence == 0) return "start-up";
  return fmt::format("{} {}, {},", is_collective(call) ? "call" : "message", call.sequence,
                     describe(call));
}

std::optional<Control::Answer> answer_about(const Control::News& news, std::uint32_t sequence) {
  return news.answer && news.answer->sequence == sequence ? news.answer : std::nullopt;
}

/// Ranks that made the same call.
struct Faction {
  Signature call;
  std::vector<int> ranks;
};

std::vector<Faction> factions_of(std::span<const Control::News> news, std::uint32_t sequence) {
  std::vector<Faction> factions;
  for (int rank = 0; rank < std::ssize(news); ++rank) {
    const auto answer = answer_about(news[rank], sequence);
    if (!answer || !answer->signature) continue;
    auto faction = std::ranges::find(factions, *answer->signature, &Faction::call);
    if (faction == factions.end()) faction = factions.insert(faction, {*answer->signature, {}});
    faction->ranks.push_back(rank);
  }
  std::ranges::stable_sort(factions, std::greater{},
                           [](const Faction& faction) { return faction.ranks.size(); });
  return factions;
}

struct Laggards {
  std::vector<int> late;
  std::vector<int> silent;
  std::vector<int> held_up;
  std::vector<int> queued;
  std::vector<int> running;
};

Laggards laggards_in(std::span<const Control::News> news, std::uint32_t sequence) {
  Laggards found;
  for (int rank = 0; rank < std::ssize(news); ++rank) {
    // One that has left may well have finished the call first.
    if (!news[rank].gone.empty()) continue;
    const auto answer = answer_about(news[rank], sequence);
    if (!answer) {
      found.silent.push_back(rank);
    } else if (!answer->entered) {
      (answer->waits ? found.held_up : found.late).push_back(rank);
    } else if (answer->stage != Stage::done) {
      (answer->stage == Stage::queued ? found.queued : found.running).push_back(rank);
    }
  }
  return found;
}

}  // namespace

void Watchdog::check(Stall& stall, const Signature& call, int peer, bool link_is_broken) {
  throw_if_failed();
  const Deadline now = Clock::now();
  if (now - stall.since < std::min(kQuestionInterval, timeout_)) return;
  control_.note_waiting();
  if (std::exchange(stall.suspect, peer) != peer) stall.suspect_gone_since.reset();

  const Control::News news = control_.news_of(peer);
  const auto answer = answer_about(news, call.sequence);
  if (is_collective(call) && answer && answer->signature && answer->signature != call) {
    mismatch(call, peer, *answer->signature);
  }
  if (!news.gone.empty() || link_is_broken) {
    if (!stall.suspect_gone_since) stall.suspect_gone_since = now;
    if (now - *stall.suspect_gone_since < kGrace) return;
    lose(call, peer, news.gone.empty() ? "Data connection broken" : news.gone);
  }
  if (now - stall.since >= timeout_) time_out(call, peer);
  if (now >= stall.next_question) {
    control_.ask(peer, call.sequence);
    stall.next_question = now + std::clamp<Duration>(now - stall.since, kQuestionInterval, 500ms);
  }
}

/// Each rank that waits for its device watches the ranks after it, up to the next that does so too.
void Watchdog::check_offload(Stall& stall, const Signature& call) {
  if (Clock::now() - stall.since < std::min(kQuestionInterval, timeout_)) return;
  const int size = static_cast<int>(cards_.size());
  if (size == 1) {
    if (Clock::now() - stall.since >= timeout_) time_out(call, rank_);
    return;
  }
  int peer = (rank_ + 1) % size;
  for (int left = size - 2; left > 0; --left, peer = (peer + 1) % size) {
    const Control::News news = control_.news_of(peer);
    const auto answer = answer_about(news, call.sequence);
    if (!news.gone.empty() || !answer || answer->stage != Stage::done) break;
    if (answer->signature && answer->signature != call) break;
    if (!answer->entered && Clock::now() >= stall.next_question) control_.ask(peer, call.sequence);
  }
  if (peer != stall.suspect) stall.next_question = {};
  check(stall, call, peer, /*link_is_broken=*/false);
}

void Watchdog::offload_failed(const Signature& call, std::string_view what_happened) {
  for (const Deadline end = Clock::now() + kDyingTime; cards_.size() > 1 && Clock::now() < end;) {
    const std::vector<Control::News> news = survey(call.sequence);
    for (int peer = 0; peer < std::ssize(news); ++peer) {
      const auto answer = answer_about(news[peer], call.sequence);
      if (answer && answer->signature && answer->signature != call) {
        mismatch(call, peer, *answer->signature);
      }
      if (news[peer].gone.empty()) continue;
      std::this_thread::sleep_for(kGrace);
      lose(call, peer, news[peer].gone);
    }
    std::this_thread::sleep_for(kQuestionInterval);
  }
  throw Error(blame_self(ErrorCode::system, fmt::format("failed in {} for this reason: {}",
                                                        title(call), what_happened)));
}

void Watchdog::lose(const Signature& call, int peer, std::string_view why) {
  blame(ErrorCode::peer_lost,
        fmt::format("{} is lost: it died or left while {} still needed it ({})", name(peer),
                    title(call), why),
        {peer});
}

/// What every rank, this one included, says about a call. Late ranks get a moment to enter it.
std::vector<Control::News> Watchdog::survey(std::uint32_t sequence) {
  std::vector<Control::News> news(cards_.size());
  news[rank_].answer = control_.own_answer(sequence);
  const Deadline deadline = Clock::now() + kSurveyTime;
  for (Duration pause = 2ms;; pause *= 2) {
    throw_if_failed();
    bool complete = true;
    for (int rank = 0; rank < std::ssize(news); ++rank) {
      if (rank != rank_) news[rank] = control_.news_of(rank);
      const auto answer = answer_about(news[rank], sequence);
      if (!news[rank].gone.empty() || (answer && answer->entered)) continue;
      complete = false;
      control_.ask(rank, sequence);
    }
    if (complete || Clock::now() >= deadline) return news;
    std::this_thread::sleep_for(std::min(pause, deadline - Clock::now()));
  }
}

void Watchdog::mismatch(const Signature& mine, int peer, const Signature& theirs) {
  if (is_collective(mine) && is_collective(theirs)) {
    // A stray message from an earlier call means that the ranks parted ways there.
    const std::uint32_t sequence =
        is_before(theirs.sequence, mine.sequence) ? theirs.sequence : mine.sequence;
    std::vector<Control::News> news = survey(sequence);
    // The sender may have left since, but its message speaks for it.
    if (theirs.sequence == sequence && !answer_about(news[peer], sequence)) {
      news[peer].answer = {sequence, true, theirs};
    }
    std::vector<Faction> factions = factions_of(news, sequence);
    if (factions.size() > 1) {
      const bool majority = 2 * factions.front().ranks.size() > cards_.size();
      std::string text = fmt::format("ranks disagree on call {}", sequence);
      std::vector<int> guilty;
      std::ranges::reverse(factions);
      for (const Faction& faction : factions) {
        const bool innocent = majority && &faction == &factions.back();
        if (!innocent) guilty.insert(guilty.end(), faction.ranks.begin(), faction.ranks.end());
        text += fmt::format("{} {} called {}", &faction == &factions.front() ? ":" : ";",
                            innocent ? fmt::format("{} others", faction.ranks.size())
                                     : name_ranks(faction.ranks, cards_),
                            describe(faction.call));
      }
      blame(ErrorCode::mismatch, text, guilty);
    }
  }
  const auto with_share = [](const Signature& call) {
    const bool by_pair =
        call.purpose == Purpose::uneven && call.collective == Collective::all_to_all;
    return title(call) + (by_pair ? fmt::format(" a share of {},", call.count) : "");
  };
  blame(ErrorCode::mismatch,
        fmt::format("ranks disagree: {} sent {} where {} expected {} instead", name(peer),
                    with_share(theirs), name(rank_), with_share(mine)),
        {rank_, peer});
}

void Watchdog::time_out(const Signature& call, int peer) {
  auto [late, silent, held_up, queued, running] =
      is_collective(call) ? laggards_in(survey(call.sequence), call.sequence) : Laggards{};
  // Ranks that wait in an earlier call are victims, if there is anyone else to wait for.
  if (late.empty() && silent.empty()) late = held_up;
  std::string why;
  if (!late.empty()) why = name_ranks(late, cards_) + " did not enter it";
  if (!silent.empty()) {
    why += (why.empty() ? "" : "; ") + name_ranks(silent, cards_) + " did not answer";
  }
  late.insert(late.end(), silent.begin(), silent.end());
  if (late.empty() && !queued.empty()) {
    why = "it is still behind earlier work in the stream of " + name_ranks(late = queued, cards_);
  } else if (late.empty() && !running.empty()) {
    why = "the GPU of " + name_ranks(late = running, cards_) + " did not finish it";
  } else if (late.empty()) {
    why = name(peer) + " did not do its part";
    late = {peer};
  }
  blame(ErrorCode::timeout,
        fmt::format("{} timed out after {}: {}", title(call), format_duration(timeout_), why),
        late);
}

const Error& Watchdog::blame_self(ErrorCode code, std::string_view what_happened) {
  return control_.fail({code, fmt::format("{} {}", name(rank_), what_happened), {rank_}});
}

void Watchdog::blame(ErrorCode code, const std::string& text, std::vector<int> ranks) {
  throw Error(control_.fail({code, text, std::move(ranks)}));
}

std::string Watchdog::name(int rank) const { return name_ranks({&rank, 1}, cards_); }

}  // namespace ringway

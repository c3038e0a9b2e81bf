#include "control/blame.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

namespace ringway::control {
namespace {

template <class Condition>
std::vector<int> ranks_where(const StatusPoll& survey, const Condition& condition) {
  std::vector<int> ranks;
  for (int rank = 0; rank < std::ssize(survey.news); ++rank) {
    if (condition(rank)) ranks.push_back(rank);
  }
  return ranks;
}

/// One that has left may well have finished the call first.
bool is_silent(const StatusPoll& survey, int rank) {
  const std::optional<Disconnect>& loss = survey.news[rank].loss;
  return loss ? !loss->is_certain : !survey.has_answered(rank);
}

}  // namespace

std::optional<Blame> judge_mismatch(const StatusPoll& survey) {
  struct Faction {
    call::Signature call;
    std::vector<int> ranks;
  };
  std::vector<Faction> factions;
  for (int rank = 0; rank < std::ssize(survey.news); ++rank) {
    const std::optional<Answer>& answer = survey.news[rank].answer;
    if (!answer || !answer->signature) continue;
    auto faction = std::ranges::find(factions, *answer->signature, &Faction::call);
    if (faction == factions.end()) faction = factions.insert(faction, {*answer->signature, {}});
    faction->ranks.push_back(rank);
  }
  if (factions.size() < 2) return std::nullopt;
  std::ranges::stable_sort(factions, std::greater{},
                           [](const Faction& it) { return it.ranks.size(); });
  const bool has_majority = 2 * factions.front().ranks.size() > survey.news.size();
  std::ranges::reverse(factions);
  Blame verdict;
  for (const Faction& faction : factions) {
    const bool is_innocent = has_majority && &faction == &factions.back();
    if (!is_innocent) std::ranges::copy(faction.ranks, std::back_inserter(verdict.guilty));
    verdict.why +=
        fmt::format("{}{} called {}", verdict.why.empty() ? "" : "; ",
                    is_innocent ? fmt::format("{} others", faction.ranks.size())
                                : bootstrap::name_ranks(faction.ranks, survey.peer_infos),
                    describe(faction.call));
  }
  return verdict;
}

std::optional<Blame> judge_timeout(const StatusPoll& survey) {
  if (auto isolation = judge_isolation(survey)) return isolation;
  Blame verdict;
  const auto accuse = [&](const std::vector<int>& ranks, const char* before, const char* after) {
    if (ranks.empty()) return;
    verdict.why += (verdict.why.empty() ? "" : "; ") +
                   (before + bootstrap::name_ranks(ranks, survey.peer_infos)) + after;
    std::ranges::copy(ranks, std::back_inserter(verdict.guilty));
  };
  const auto those_who_say = [&](const auto& condition) {
    return ranks_where(survey, [&](int rank) {
      const PeerState& news = survey.news[rank];
      return !news.loss && news.answer && survey.has_answered(rank) && condition(*news.answer);
    });
  };
  accuse(those_who_say([](const Answer& it) { return !it.entered && it.held_up_by < 0; }), "",
         " did not enter it");
  accuse(ranks_where(survey, [&](int rank) { return is_silent(survey, rank); }), "",
         " did not answer");
  // Ranks that wait in an earlier call are victims, if there is anyone else to wait for.
  if (verdict.guilty.empty()) {
    accuse(those_who_say([](const Answer& it) { return !it.entered; }), "", " did not enter it");
  }
  if (verdict.guilty.empty()) {
    accuse(those_who_say([](const Answer& it) { return it.stage == Stage::queued; }),
           "it is still behind earlier work in the stream of ", "");
  }
  if (verdict.guilty.empty()) {
    accuse(those_who_say([](const Answer& it) { return it.stage == Stage::running; }),
           "the GPU of ", " did not finish it");
  }
  return verdict.guilty.empty() ? std::nullopt : std::optional{verdict};
}

std::optional<Blame> judge_isolation(const StatusPoll& survey) {
  const std::string& here = survey.peer_infos[survey.asker].host;
  std::set<std::string_view> others;
  for (int rank = 0; rank < std::ssize(survey.news); ++rank) {
    if (survey.peer_infos[rank].host == here) continue;
    if (!is_silent(survey, rank)) return std::nullopt;
    others.insert(survey.peer_infos[rank].host);
  }
  if (others.size() < 2) return std::nullopt;
  std::vector<int> ranks =
      ranks_where(survey, [&](int rank) { return survey.peer_infos[rank].host == here; });
  return Blame{fmt::format("host {} reaches none of the other {}, which cuts off {}", here,
                           others.size(), bootstrap::name_ranks(ranks, {})),
               std::move(ranks)};
}

Blame judge_silence(const StatusPoll& survey, int peer) {
  if (auto isolation = judge_isolation(survey)) return *isolation;
  std::vector<int> ranks = ranks_where(survey, [&](int rank) {
    return rank == peer || (survey.peer_infos[rank].host == survey.peer_infos[peer].host &&
                            is_silent(survey, rank));
  });
  return {fmt::format("{} cannot reach {}",
                      bootstrap::name_ranks({&survey.asker, 1}, survey.peer_infos),
                      bootstrap::name_ranks(ranks, survey.peer_infos)),
          std::move(ranks)};
}

}  // namespace ringway::control

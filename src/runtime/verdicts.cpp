#include "runtime/verdicts.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

namespace ringway {
namespace {

template <class Condition>
std::vector<int> ranks_where(const Survey& survey, const Condition& condition) {
  std::vector<int> ranks;
  for (int rank = 0; rank < std::ssize(survey.news); ++rank) {
    if (condition(rank)) ranks.push_back(rank);
  }
  return ranks;
}

/// One that has left may well have finished the call first.
bool is_silent(const Survey& survey, int rank) {
  const std::optional<Loss>& loss = survey.news[rank].loss;
  return loss ? !loss->is_certain : !survey.has_answered(rank);
}

}  // namespace

std::optional<Verdict> judge_mismatch(const Survey& survey) {
  struct Faction {
    Signature call;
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
  Verdict verdict;
  for (const Faction& faction : factions) {
    const bool is_innocent = has_majority && &faction == &factions.back();
    if (!is_innocent) std::ranges::copy(faction.ranks, std::back_inserter(verdict.guilty));
    verdict.why += fmt::format("{}{} called {}", verdict.why.empty() ? "" : "; ",
                               is_innocent ? fmt::format("{} others", faction.ranks.size())
                                           : name_ranks(faction.ranks, survey.cards),
                               describe(faction.call));
  }
  return verdict;
}

std::optional<Verdict> judge_timeout(const Survey& survey) {
  if (auto isolation = judge_isolation(survey)) return isolation;
  Verdict verdict;
  const auto accuse = [&](const std::vector<int>& ranks, const char* before, const char* after) {
    if (ranks.empty()) return;
    verdict.why +=
        (verdict.why.empty() ? "" : "; ") + (before + name_ranks(ranks, survey.cards)) + after;
    std::ranges::copy(ranks, std::back_inserter(verdict.guilty));
  };
  const auto those_who_say = [&](const auto& condition) {
    return ranks_where(survey, [&](int rank) {
      const News& news = survey.news[rank];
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

std::optional<Verdict> judge_isolation(const Survey& survey) {
  const std::string& here = survey.cards[survey.asker].host;
  std::set<std::string_view> others;
  for (int rank = 0; rank < std::ssize(survey.news); ++rank) {
    if (survey.cards[rank].host == here) continue;
    if (!is_silent(survey, rank)) return std::nullopt;
    others.insert(survey.cards[rank].host);
  }
  if (others.size() < 2) return std::nullopt;
  std::vector<int> ranks =
      ranks_where(survey, [&](int rank) { return survey.cards[rank].host == here; });
  return Verdict{fmt::format("host {} reaches none of the other {}, which cuts off {}", here,
                             others.size(), name_ranks(ranks, {})),
                 std::move(ranks)};
}

Verdict judge_silence(const Survey& survey, int peer) {
  if (auto isolation = judge_isolation(survey)) return *isolation;
  std::vector<int> ranks = ranks_where(survey, [&](int rank) {
    return rank == peer ||
           (survey.cards[rank].host == survey.cards[peer].host && is_silent(survey, rank));
  });
  return {fmt::format("{} cannot reach {}", name_ranks({&survey.asker, 1}, survey.cards),
                      name_ranks(ranks, survey.cards)),
          std::move(ranks)};
}

}  // namespace ringway

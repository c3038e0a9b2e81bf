#include "runtime/roll_call.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "runtime/membership.hpp"
#include "runtime/messages.hpp"

namespace ringway {
namespace {

constexpr const char* kVersion = "the protocol version";
constexpr const char* kSize = "the number of ranks";

std::string name_claims(std::span<const Claim* const> claims) {
  constexpr std::size_t kMostNamed = 8;
  std::string text;
  for (const Claim* claim : claims.first(std::min(claims.size(), kMostNamed))) {
    text += fmt::format("{}rank {} (host {})", text.empty() ? "" : ", ", claim->rank, claim->host);
  }
  if (claims.size() > kMostNamed) text += fmt::format(" and {} more", claims.size() - kMostNamed);
  return text;
}

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Claim, rank, host, terms, card)

Claim Claim::of(int rank, int size, const Settings& settings, const Card& card) {
  Claim claim{rank, card.host, settings.shared_part(), card.serialize()};
  claim.terms[kVersion] = std::to_string(kProtocolVersion);
  claim.terms[kSize] = std::to_string(size);
  return claim;
}

std::string Claim::serialize() const { return encode(*this); }

Claim Claim::parse(std::string_view text) {
  Claim claim = Json::parse(text).get<Claim>();
  check_rank(claim.rank, kMostRanks);
  if (claim.terms.at(kVersion) != std::to_string(kProtocolVersion)) return claim;
  check_rank(claim.rank, parse_integer(kSize, claim.terms.at(kSize), 1, kMostRanks));
  Card::parse(claim.card);
  return claim;
}

RollCall::RollCall(Claim own, int size) : size_(size) { claims_.emplace(0, std::move(own)); }

void RollCall::add(Claim claim) {
  if (claims_.contains(claim.rank) || claim.terms != claims_.begin()->second.terms)
    is_spoilt_ = true;
  claims_.emplace(claim.rank, std::move(claim));
}

std::optional<Error> RollCall::disagreement(const std::string& term) const {
  struct Group {
    std::string value;
    std::vector<const Claim*> claims;
  };
  std::vector<Group> groups;
  for (const auto& [rank, claim] : claims_) {
    const std::string value = claim.terms.contains(term) ? claim.terms.at(term) : "none";
    auto group = std::ranges::find(groups, value, &Group::value);
    if (group == groups.end()) group = groups.insert(group, {value, {}});
    group->claims.push_back(&claim);
  }
  if (groups.size() == 1) return std::nullopt;
  std::ranges::stable_sort(groups, std::greater{},
                           [](const Group& it) { return it.claims.size(); });
  const bool has_majority = 2 * groups.front().claims.size() > claims_.size();
  std::string text = "start-up failed: ranks disagree on " + term + ":";
  std::vector<int> guilty;
  for (const Group& group : std::span{groups}.subspan(has_majority ? 1 : 0)) {
    text += fmt::format(" {} on {};", group.value, name_claims(group.claims));
    for (const Claim* claim : group.claims) guilty.push_back(claim->rank);
  }
  text.pop_back();
  if (has_majority)
    text += fmt::format("; {} on {} others", groups.front().value, groups.front().claims.size());
  return Error(ErrorCode::mismatch, text, guilty);
}

Error RollCall::fault() const {
  // Another version may have other terms, so it comes first.
  std::vector<std::string> terms{kVersion, kSize};
  for (const auto& [term, value] : claims_.begin()->second.terms) terms.push_back(term);
  for (const std::string& term : terms) {
    if (auto error = disagreement(term)) return *error;
  }
  const auto first = std::ranges::adjacent_find(claims_, {}, &std::pair<const int, Claim>::first);
  if (first == claims_.end())
    return {ErrorCode::mismatch, "start-up failed: ranks have different settings"};
  const std::vector<int> absent = missing();
  return {ErrorCode::mismatch,
          fmt::format("start-up failed: rank {} joined twice, from host {} and from host {}{}",
                      first->first, first->second.host, std::next(first)->second.host,
                      absent.empty() ? "" : "; " + name_ranks(absent, {}) + " did not join"),
          {first->first}};
}

std::vector<int> RollCall::missing() const {
  std::vector<int> ranks;
  for (int rank = 0; rank < size_; ++rank) {
    if (!claims_.contains(rank)) ranks.push_back(rank);
  }
  return ranks;
}

std::vector<Card> RollCall::cards() const {
  std::vector<Card> cards;
  cards.reserve(claims_.size());
  for (const auto& [rank, claim] : claims_) cards.push_back(Card::parse(claim.card));
  return cards;
}

}  // namespace ringway

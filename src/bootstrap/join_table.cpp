#include "bootstrap/join_table.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "bootstrap/json_messages.hpp"
#include "bootstrap/membership.hpp"

namespace ringway::bootstrap {
namespace {

constexpr const char* kVersion = "the protocol version";
constexpr const char* kSize = "the number of ranks";

std::string name_claims(std::span<const JoinRequest* const> claims) {
  constexpr std::size_t kMaxNamed = 8;
  std::string text;
  for (const JoinRequest* claim : claims.first(std::min(claims.size(), kMaxNamed))) {
    text += fmt::format("{}rank {} (host {})", text.empty() ? "" : ", ", claim->rank, claim->host);
  }
  if (claims.size() > kMaxNamed) text += fmt::format(" and {} more", claims.size() - kMaxNamed);
  return text;
}

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(JoinRequest, rank, host, terms, peer_info)

JoinRequest JoinRequest::of(int rank, int size, const Settings& settings,
                            const PeerInfo& peer_info) {
  JoinRequest claim{rank, peer_info.host, settings.shared_part(), peer_info.serialize()};
  claim.terms[kVersion] = std::to_string(kProtocolVersion);
  claim.terms[kSize] = std::to_string(size);
  return claim;
}

std::string JoinRequest::serialize() const { return encode(*this); }

JoinRequest JoinRequest::parse(std::string_view text) {
  JoinRequest claim = Json::parse(text).get<JoinRequest>();
  check_rank(claim.rank, kMaxRanks);
  if (claim.terms.at(kVersion) != std::to_string(kProtocolVersion)) return claim;
  check_rank(claim.rank, parse_integer(kSize, claim.terms.at(kSize), 1, kMaxRanks));
  PeerInfo::parse(claim.peer_info);
  return claim;
}

JoinTable::JoinTable(JoinRequest own, int size) : size_(size) {
  claims_.emplace(0, std::move(own));
}

void JoinTable::add(JoinRequest claim) {
  if (claims_.contains(claim.rank) || claim.terms != claims_.begin()->second.terms)
    is_spoilt_ = true;
  claims_.emplace(claim.rank, std::move(claim));
}

std::optional<Error> JoinTable::disagreement(const std::string& term) const {
  struct Group {
    std::string value;
    std::vector<const JoinRequest*> claims;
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
    for (const JoinRequest* claim : group.claims) guilty.push_back(claim->rank);
  }
  text.pop_back();
  if (has_majority)
    text += fmt::format("; {} on {} others", groups.front().value, groups.front().claims.size());
  return Error(ErrorCode::mismatch, text, guilty);
}

Error JoinTable::fault() const {
  // Another version may have other terms, so it comes first.
  std::vector<std::string> terms{kVersion, kSize};
  for (const auto& [term, value] : claims_.begin()->second.terms) terms.push_back(term);
  for (const std::string& term : terms) {
    if (auto error = disagreement(term)) return *error;
  }
  const auto first =
      std::ranges::adjacent_find(claims_, {}, &std::pair<const int, JoinRequest>::first);
  if (first == claims_.end())
    return {ErrorCode::mismatch, "start-up failed: ranks have different settings"};
  const std::vector<int> absent = missing();
  return {ErrorCode::mismatch,
          fmt::format("start-up failed: rank {} joined twice, from host {} and from host {}{}",
                      first->first, first->second.host, std::next(first)->second.host,
                      absent.empty() ? "" : "; " + name_ranks(absent, {}) + " did not join"),
          {first->first}};
}

std::vector<int> JoinTable::missing() const {
  std::vector<int> ranks;
  for (int rank = 0; rank < size_; ++rank) {
    if (!claims_.contains(rank)) ranks.push_back(rank);
  }
  return ranks;
}

std::vector<PeerInfo> JoinTable::peer_infos() const {
  std::vector<PeerInfo> peer_infos;
  peer_infos.reserve(claims_.size());
  for (const auto& [rank, claim] : claims_) peer_infos.push_back(PeerInfo::parse(claim.peer_info));
  return peer_infos;
}

}  // namespace ringway::bootstrap

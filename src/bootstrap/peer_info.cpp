#include "bootstrap/peer_info.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "bootstrap/json_messages.hpp"

template <>
struct nlohmann::adl_serializer<ringway::os::Rail> {
  static void to_json(json& text, const ringway::os::Rail& rail) {
    text = {rail.address.text(), rail.prefix};
  }
  static ringway::os::Rail from_json(const json& text) {
    return {ringway::os::Address::parse(text.at(0).get<std::string>()), text.at(1)};
  }
};

namespace ringway::os {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CpuSet, words)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CpuQuota, cgroup, cpus)
}  // namespace ringway::os

namespace ringway::bootstrap {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PeerInfo, host, kernel, memory, rails, inbox, ucx, cpus, parts,
                                   cpu_quotas, memory_cgroups, cache_bytes, token)

namespace {

PeerInfo checked_peer_info(const Json& json) {
  PeerInfo peer_info = json.get<PeerInfo>();
  if (peer_info.rails.empty() || peer_info.rails.size() > os::kMaxRails) {
    throw_invalid("another rank announced {} addresses; a rank must have from 1 to {}",
                  peer_info.rails.size(), os::kMaxRails);
  }
  return peer_info;
}

}  // namespace

std::string PeerInfo::serialize() const { return encode(*this); }

PeerInfo PeerInfo::parse(std::string_view text) { return checked_peer_info(Json::parse(text)); }

std::string serialize_peer_infos(std::span<const PeerInfo> peer_infos) {
  Json message;
  for (const PeerInfo& peer_info : peer_infos) message[kPeerInfosKey].push_back(peer_info);
  return encode(message);
}

std::vector<PeerInfo> parse_peer_infos(std::string_view text, int size) {
  std::vector<PeerInfo> peer_infos;
  peer_infos.reserve(size);
  // Each peer info is dropped once it has been read. As JSON it takes several times the memory.
  const Json message = Json::parse(text, [&](int depth, Json::parse_event_t event, Json& parsed) {
    if (depth != 2 || event != Json::parse_event_t::object_end) return true;
    if (std::ssize(peer_infos) < size) peer_infos.push_back(checked_peer_info(parsed));
    return false;
  });
  if (message.contains("failure")) throw decode_failure(message);
  if (std::ssize(peer_infos) < size) {
    throw Error(ErrorCode::mismatch,
                fmt::format("start-up failed: the reply describes only {} of {} ranks",
                            peer_infos.size(), size));
  }
  return peer_infos;
}

transport::Key endpoint_key(std::string_view secret, const std::string& token) {
  return transport::derive_key(secret, "calls to " + token);
}

std::string name_ranks(std::span<const int> ranks, std::span<const PeerInfo> peer_infos) {
  constexpr std::size_t kMaxNamed = 32;
  std::string text;
  for (const int rank : ranks.first(std::min(ranks.size(), kMaxNamed))) {
    text += fmt::format("{}rank {}", text.empty() ? "" : ", ", rank);
    if (!peer_infos.empty()) text += fmt::format(" (host {})", peer_infos[rank].host);
  }
  if (ranks.size() > kMaxNamed) text += fmt::format(" and {} more", ranks.size() - kMaxNamed);
  return text;
}

}  // namespace ringway::bootstrap

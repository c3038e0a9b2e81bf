#include "bootstrap/peer_info.hpp"

#include <algorithm>
#include <random>
#include <set>

#include "base/errors.hpp"
#include "bootstrap/json_messages.hpp"
#include "os/affinity.hpp"
#include "os/machine.hpp"
#include "os/socket.hpp"
#include "transport/keys.hpp"

template <>
struct nlohmann::adl_serializer<ringway::os::Rail> {
  static void to_json(json& text, const ringway::os::Rail& rail) {
    text = {rail.address.text(), rail.prefix};
  }
  static ringway::os::Rail from_json(const json& text) {
    return {ringway::os::Address::parse(text.at(0).get<std::string>()), text.at(1)};
  }
};

namespace ringway::bootstrap {
namespace {

os::FileDescriptor listen_on(const os::Address& host, const os::PortRange& range,
                             std::span<const PeerInfo> earlier) {
  std::set<int> avoided;
  for (const PeerInfo& peer_info : earlier) {
    for (const os::Rail& rail : peer_info.rails) {
      if (rail.address.shares_prefix(host)) avoided.insert(rail.address.port());
    }
  }
  std::vector<int> ports = range.from(std::random_device{}(), range.size());
  std::erase_if(ports, [&](int port) { return avoided.contains(port); });
  for (;;) {
    os::FileDescriptor listener = os::listen_at(host, ports);
    if (listener && !avoided.contains(os::Address::local_end(listener).port())) return listener;
    if (listener) continue;
    throw Error(
        ErrorCode::system,
        range.first == 0
            ? fmt::format("cannot listen at {}: no port is free", host.host())
            : fmt::format("cannot listen at {}: all of RINGWAY_PORTS, {} to {}, are taken; each "
                          "rank of each communicator needs one",
                          host.host(), range.first, range.last));
  }
}

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PeerInfo, host, kernel, memory, rails, inbox, ucx, cpus,
                                   cache_bytes, token)

std::string PeerInfo::serialize() const { return encode(*this); }

PeerInfo PeerInfo::parse(std::string_view text) {
  PeerInfo peer_info = Json::parse(text).get<PeerInfo>();
  if (peer_info.rails.empty() || peer_info.rails.size() > os::kMaxRails)
    throw_invalid("a card has no address");
  return peer_info;
}

Endpoint::Endpoint(std::span<const os::Rail> rails, const Settings& settings,
                   std::span<const PeerInfo> earlier)
    : ucx(settings.uses_ucx() ? transport::UcxWorker::open() : nullptr),
      peer_info{.host = settings.host,
                .kernel = os::kernel_identity(),
                .memory = os::memory_identity(),
                .rails = {},
                .inbox = inbox.name(),
                .ucx = ucx ? transport::to_hex(ucx->address()) : "",
                .cpus = os::allowed_cpus(),
                .cache_bytes = os::core_cache_bytes(),
                .token = transport::random_token()} {
  for (const os::Rail& rail : rails) {
    listeners.push_back(listen_on(rail.address, settings.ports, earlier));
    peer_info.rails.push_back({os::Address::local_end(listeners.back()), rail.prefix});
  }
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

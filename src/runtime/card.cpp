#include "runtime/card.hpp"

#include <algorithm>
#include <random>
#include <set>

#include "base/errors.hpp"
#include "runtime/machine.hpp"
#include "runtime/messages.hpp"
#include "transport/keys.hpp"
#include "transport/socket.hpp"

template <>
struct nlohmann::adl_serializer<ringway::Rail> {
  static void to_json(json& text, const ringway::Rail& rail) {
    text = {rail.address.text(), rail.prefix};
  }
  static ringway::Rail from_json(const json& text) {
    return {ringway::Address::parse(text.at(0).get<std::string>()), text.at(1)};
  }
};

namespace ringway {
namespace {

FileDescriptor listen_on(const Address& host, const PortRange& range,
                         std::span<const Card> earlier) {
  std::set<int> avoided;
  for (const Card& card : earlier) {
    for (const Rail& rail : card.rails) {
      if (rail.address.shares_prefix(host)) avoided.insert(rail.address.port());
    }
  }
  std::vector<int> ports = range.from(std::random_device{}(), range.size());
  std::erase_if(ports, [&](int port) { return avoided.contains(port); });
  for (;;) {
    FileDescriptor listener = listen_at(host, ports);
    if (listener && !avoided.contains(Address::local_end(listener).port())) return listener;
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

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Card, host, kernel, memory, rails, inbox, ucx, cpus, cache_bytes,
                                   token)

std::string Card::serialize() const { return encode(*this); }

Card Card::parse(std::string_view text) {
  Card card = Json::parse(text).get<Card>();
  if (card.rails.empty() || card.rails.size() > kMostRails) throw_invalid("a card has no address");
  return card;
}

Endpoint::Endpoint(std::span<const Rail> rails, const Settings& settings,
                   std::span<const Card> earlier)
    : ucx(settings.uses_ucx() ? UcxWorker::open() : nullptr),
      card{.host = settings.host,
           .kernel = kernel_identity(),
           .memory = memory_identity(),
           .rails = {},
           .inbox = inbox.name(),
           .ucx = ucx ? to_hex(ucx->address()) : "",
           .cpus = allowed_cpus(),
           .cache_bytes = core_cache_bytes(),
           .token = random_token()} {
  for (const Rail& rail : rails) {
    listeners.push_back(listen_on(rail.address, settings.ports, earlier));
    card.rails.push_back({Address::local_end(listeners.back()), rail.prefix});
  }
}

std::string name_ranks(std::span<const int> ranks, std::span<const Card> cards) {
  constexpr std::size_t kMostNamed = 32;
  std::string text;
  for (const int rank : ranks.first(std::min(ranks.size(), kMostNamed))) {
    text += fmt::format("{}rank {}", text.empty() ? "" : ", ", rank);
    if (!cards.empty()) text += fmt::format(" (host {})", cards[rank].host);
  }
  if (ranks.size() > kMostNamed) text += fmt::format(" and {} more", ranks.size() - kMostNamed);
  return text;
}

}  // namespace ringway

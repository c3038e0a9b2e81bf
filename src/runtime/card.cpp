#include "runtime/card.hpp"

#include <random>

#include <fmt/core.h>

#include "runtime/machine.hpp"
#include "runtime/messages.hpp"

namespace ringway {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Card, host, kernel, memory, address, inbox, cpus, cache_bytes,
                                   random)

std::string Card::serialize() const { return encode(*this); }

Card Card::parse(std::string_view text) { return Json::parse(text).get<Card>(); }

Endpoint::Endpoint(const Address& interface, const std::string& host)
    : listener(listen_at(interface.any_port())) {
  std::random_device random;
  card = {.host = host,
          .kernel = kernel_identity(),
          .memory = memory_identity(),
          .address = Address::local_end(listener).text(),
          .inbox = inbox.name(),
          .cpus = allowed_cpus(),
          .cache_bytes = core_cache_bytes(),
          .random = std::uniform_int_distribution<std::uint64_t>{}(random)};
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

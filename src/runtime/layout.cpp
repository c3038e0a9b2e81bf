#include "runtime/layout.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "runtime/machine.hpp"

namespace ringway {
namespace {

/// Containers on one machine may have one name and still be unable to share memory.
Placement group_by_host(std::span<const Card> cards) {
  std::map<std::tuple<std::string, std::string, std::string>, int> known;
  std::vector<int> labels;
  for (const Card& card : cards) {
    const std::tuple identity{card.host, card.kernel, card.memory};
    labels.push_back(known.emplace(identity, static_cast<int>(known.size())).first->second);
  }
  return Placement::from_labels(labels);
}

}  // namespace

Load Load::of(std::span<const Card> cards, int rank) {
  std::map<std::string, std::vector<std::vector<int>>> machines;
  for (const Card& card : cards) machines[card.kernel].push_back(card.cpus);
  const auto& here = machines[cards[rank].kernel];
  const auto is_crowded = [](const auto& machine) { return must_take_turns(machine.second); };
  return {.crowded_anywhere = std::ranges::any_of(machines, is_crowded),
          .crowded_here = must_take_turns(here),
          .ranks_here = here.size()};
}

Layout::Layout(std::span<const Card> cards, int rank, const Settings& settings, const Load& load)
    : hosts(std::make_shared<const Placement>(group_by_host(cards))),
      order(settings.reproducible
                ? std::make_shared<const Placement>(Placement::on_one_host(hosts->ranks()))
                : hosts),
      conditions{.placement = hosts.get(),
                 .shared_memory = settings.shares_memory(),
                 .crowded = load.crowded_anywhere,
                 .forced = settings.algorithm,
                 .reproducible = settings.reproducible},
      station{.rank = rank,
              .local_of_rank = std::vector(cards.size(), -1),
              .message_bytes = settings.chunk_bytes,
              .cache_bytes = shared_cache_bytes(load.ranks_here)} {
  for (int other = 0; other < hosts->ranks(); ++other) {
    if (other != rank && !share_memory(rank, other)) continue;
    station.local_of_rank[other] = static_cast<int>(neighbours.size());
    neighbours.push_back(other);
  }
  if (station.message_bytes == 0) {
    const Card& smallest = *std::ranges::min_element(cards, {}, &Card::cache_bytes);
    station.message_bytes = choose_message_bytes(conditions, smallest.cache_bytes);
  }
  // The widest message has an element for each rank, and for each filler of a two-level schedule.
  const std::size_t widest = static_cast<std::size_t>(hosts->hosts()) * hosts->most_on_a_host();
  station.message_bytes = std::max(station.message_bytes, sizeof(double) * widest);
}

}  // namespace ringway

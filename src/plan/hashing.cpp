#include "plan/hashing.hpp"

#include <algorithm>

namespace ringway::plan {

Draws draw_hashes(const fabric::Cluster& cluster, const Job& job, simulate::Manner manner,
                  int flows, int seeds) {
  constexpr int kFewestSeeds = 3;
  constexpr int kUsualSeeds = 21;
  constexpr std::size_t kEffort = 3'000'000;
  simulate::Network network(cluster, {.hashes = true, .flows = flows});
  Draws draws{flows, {}};
  std::size_t work = 0;
  for (int seed = 0; seed < (seeds > 0 ? seeds : kUsualSeeds); ++seed) {
    if (seeds == 0 && seed >= kFewestSeeds && work > kEffort) break;
    manner.seed = seed;
    const simulate::Outcome outcome = run(network, job, manner).outcome;
    draws.sorted.push_back({outcome.seconds, manner.seed});
    work += outcome.work;
  }
  std::ranges::sort(draws.sorted);
  return draws;
}

}  // namespace ringway::plan

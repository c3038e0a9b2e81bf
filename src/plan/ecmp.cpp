#include "plan/ecmp.hpp"

#include <algorithm>

namespace ringway::plan {

const EcmpSamples& fastest_of(const std::vector<EcmpSamples>& all) {
  return *std::ranges::min_element(
      all, {}, [](const EcmpSamples& samples) { return samples.median().seconds; });
}

EcmpSamples sample_ecmp(const fabric::Cluster& cluster, const Job& job,
                        simulate::SimulationOptions options, int flows, int seeds) {
  constexpr int kMinSeeds = 3;
  constexpr int kDefaultSeeds = 21;
  constexpr std::size_t kMaxWork = 3'000'000;
  simulate::Network network(cluster, {.is_ecmp = true, .flows = flows});
  EcmpSamples samples{flows, {}};
  std::size_t work = 0;
  for (int seed = 0; seed < (seeds > 0 ? seeds : kDefaultSeeds); ++seed) {
    if (seeds == 0 && seed >= kMinSeeds && work > kMaxWork) break;
    options.seed = seed;
    const simulate::Outcome outcome = run(network, job, options).outcome;
    samples.sorted.push_back({outcome.seconds, options.seed});
    work += outcome.work;
  }
  std::ranges::sort(samples.sorted);
  return samples;
}

}  // namespace ringway::plan

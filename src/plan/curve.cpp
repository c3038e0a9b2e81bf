#include "plan/curve.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ringway::plan {

std::vector<Timing> time_over_sizes(simulate::Network& network, const Job& job, const Result& known,
                                    std::uint64_t seed, std::size_t effort) {
  constexpr int kFirstPower = 10;
  constexpr int kLeastLastPower = 30;
  constexpr int kMostPower = 50;
  if (job.collective == Collective::barrier) return {};
  const int own_power = static_cast<int>(std::bit_width(job.bytes)) - 1;
  std::vector<int> left;
  for (int power = kFirstPower; power <= std::clamp(own_power + 2, kLeastLastPower, kMostPower);
       ++power)
    left.push_back(power);

  std::vector<Timing> timings{{job.bytes, known.outcome.seconds}};
  const auto distance = [&](int power) {
    double least = kMostPower;
    for (const Timing& timing : timings)
      least = std::min(least, std::abs(power - std::log2(static_cast<double>(timing.bytes))));
    return least;
  };
  const std::size_t ways = job.way == Way::automatic && has_gpus(network.cluster(), job)
                               ? candidate_ways(network.cluster(), job).size()
                               : 1;
  for (std::size_t work = 0; work + (ways * known.outcome.work) <= effort;) {
    const int power = std::ranges::max(left, {}, distance);
    if (distance(power) == 0) break;
    Job resized = job;
    resized.bytes = std::size_t{1} << power;
    const simulate::Outcome outcome = run(network, resized, {.seed = seed}).outcome;
    timings.push_back({resized.bytes, outcome.seconds});
    work += ways * outcome.work;
  }
  std::ranges::sort(timings, {}, &Timing::bytes);
  return timings;
}

}  // namespace ringway::plan

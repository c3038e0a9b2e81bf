#include "plan/curve.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ringway::plan {
namespace {

constexpr std::size_t kEffort = 12'000'000;  // Of the simulator's work.
/// Less than usual, at an error of a few percent in long pipelines.
constexpr std::size_t kWorkOnARun = 200'000;
constexpr std::size_t kMinSizes = 5;

/// The powers of two to choose from, the largest first. A few stay near the job's size, since they
/// could not show the whole curve.
std::vector<int> powers_near(std::size_t bytes, std::size_t affordable) {
  constexpr int kFirst = 10;
  constexpr int kMinLast = 30;
  constexpr int kMaxLast = 50;
  const int own = static_cast<int>(std::bit_width(bytes)) - 1;
  const int reach = 3 * static_cast<int>(std::clamp<std::size_t>(affordable, 3, kMaxLast));
  const int last = std::clamp(own + 2, kMinLast, kMaxLast);
  std::vector<int> powers;
  for (int power = last; power >= std::clamp(own - reach, kFirst, last); --power)
    powers.push_back(power);
  return powers;
}

}  // namespace

std::vector<Timing> time_over_sizes(simulate::Network& network, Job job, const Result& known,
                                    std::uint64_t seed) {
  if (job.collective == Collective::barrier) return {};
  const std::size_t affordable = kEffort / std::max<std::size_t>(1, known.outcome.work);
  // On GPUs an automatic way is found by trying each.
  std::size_t algorithms = job.algorithm == Algorithm::automatic && has_gpus(network.cluster(), job)
                               ? candidate_algorithms(network.cluster(), job).size()
                               : 1;
  if (algorithms > 1 && affordable < 2 * algorithms) {
    job.algorithm = known.algorithm;
    algorithms = 1;
  }
  const std::vector<int> powers = powers_near(job.bytes, affordable);
  std::vector<Timing> timings{{job.bytes, known.outcome.seconds, known.algorithm}};
  const auto gap_at = [&](int power) {
    double gap = power;
    for (const Timing& timing : timings)
      gap = std::min(gap, std::abs(power - std::log2(static_cast<double>(timing.bytes))));
    return gap;
  };
  for (std::size_t work = 0; work < kEffort || timings.size() < kMinSizes;) {
    const int power = std::ranges::max(powers, {}, gap_at);
    if (gap_at(power) == 0) break;
    job.bytes = std::size_t{1} << power;
    const auto [algorithm, outcome] = run(network, job, {seed, kWorkOnARun, kWorkOnARun});
    timings.push_back({job.bytes, outcome.seconds, algorithm});
    work += algorithms * outcome.work;
  }
  std::ranges::sort(timings, {}, &Timing::bytes);
  return timings;
}

}  // namespace ringway::plan

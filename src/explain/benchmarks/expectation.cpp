#include "explain/benchmarks/expectation.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "explain/finding.hpp"
#include "explain/scan.hpp"
#include "schedule/direct.hpp"

namespace ringway::explain::benchmarks {
namespace {

/// A slower algorithm than the default is assumed only if the measurement reaches this fraction of
/// its bandwidth. With a lower limit, more faults would pass as a healthy run of that algorithm.
constexpr double kMinFractionOfSlower = 0.9;
/// A board with no more GPUs than this may lack the NVSwitch that NVLS needs.
constexpr int kMaxGpusWithoutNvswitch = 4;

double fraction_reached(const Measurement& measurement, const Curve& curve) {
  return measurement.fraction_of(curve.seconds(measurement.largest().bytes));
}

/// The heading of `ringway bench` names an algorithm for each range of sizes. Returns the last one.
Algorithm stated_algorithm(const Run& run) {
  const std::string_view last =
      trimmed(std::string_view(run.algorithm).substr(run.algorithm.rfind(',') + 1));
  for (const auto& [name, algorithm] : names_of(Algorithm{})) {
    if (first_word(last) == name) return algorithm;
  }
  return Algorithm::automatic;
}

/// Returns a curve for each algorithm that the hardware can run. The first is NCCL's default.
std::vector<Curve> candidate_curves(const Measurement& measurement, const Hardware& hardware,
                                    bool has_topology, Predictor& predictor) {
  const JobConfig& job = measurement.job;
  const Run& run = *measurement.run;
  std::vector<Curve> curves;
  const auto add = [&](Algorithm algorithm) {
    if (std::optional<Curve> curve = predictor.curve(measurement, hardware, algorithm))
      curves.push_back(std::move(*curve));
  };
  const auto make_last_default_if_faster = [&] {
    if (fraction_reached(measurement, curves.back()) <
        fraction_reached(measurement, curves.front()))
      std::swap(curves.front(), curves.back());
  };

  const Collective collective = job.collective.value_or(Collective::send);
  if (schedule::is_always_direct(collective) || collective == Collective::send) {
    add(Algorithm::direct);
    return curves;
  }
  add(run.is_ringway ? stated_algorithm(run) : Algorithm::ring);
  if (collective != Collective::all_reduce || run.is_ringway) return curves;

  add(kNvls);
  if (has_topology || job.gpus_per_host * hardware.domain_hosts > kMaxGpusWithoutNvswitch)
    make_last_default_if_faster();
  if (job.hosts <= hardware.domain_hosts) return curves;

  add(Algorithm::tree);
  if (job.hosts <= 2 * hardware.domain_hosts) return curves;
  make_last_default_if_faster();
  // Switches that reduce are assumed only if nothing else can explain the result.
  const auto is_too_slow = [&](const Curve& curve) {
    return fraction_reached(measurement, curve) > kMaxPlausibleFraction;
  };
  if (std::ranges::all_of(curves, is_too_slow)) add(kInSwitch);
  return curves;
}

/// NCCL's choice varies with its version and its variables, but within limits. It does not choose a
/// slower ring that is limited by latency, or a slower tree where the ring would fill the links.
bool is_plausible(const Measurement& measurement, const Curve& curve,
                  const std::vector<Curve>& candidates) {
  if (fraction_reached(measurement, curve) <= fraction_reached(measurement, candidates.front()))
    return true;
  // The ring has the lowest number among the candidates of an all-reduce.
  const double ring_saturation = std::ranges::min_element(candidates, {}, &Curve::algorithm)
                                     ->saturation(measurement.largest().bytes);
  if (curve.algorithm == Algorithm::tree) return ring_saturation < kSaturated;
  return curve.algorithm != Algorithm::ring || ring_saturation >= kLatencyBound;
}

}  // namespace

double Expectation::seconds(std::size_t bytes) const {
  double best = chosen().seconds(bytes);
  for (const Curve& curve : curves) best = std::min(best, curve.seconds(bytes));
  // An algorithm that did not run at the largest size may still have run at the small sizes.
  for (const Curve& curve : faster) {
    if (curve.saturation(bytes) < kLatencyBound && bytes < largest_bytes)
      best = std::min(best, curve.seconds(bytes));
  }
  return best;
}

Expectation guess_algorithm(const Measurement& measurement, const Hardware& hardware,
                            bool has_topology, Predictor& predictor) {
  std::vector<Curve> curves = candidate_curves(measurement, hardware, has_topology, predictor);
  const double of_default = fraction_reached(measurement, curves.front());
  const auto distance = [&](const Curve& curve) {
    const double fraction = fraction_reached(measurement, curve);
    const double needed = fraction > of_default ? kMinFractionOfSlower : kSlowFraction;
    const bool fits = fraction == of_default || fraction >= needed;
    return fits && is_plausible(measurement, curve, curves)
               ? std::abs(std::log(std::max(fraction, 1e-9)))
               : std::numeric_limits<double>::infinity();
  };

  Expectation expectation{hardware, measurement.largest().bytes};
  expectation.slowest_plausible = std::ranges::max(curves, {}, [&](const Curve& curve) {
    return is_plausible(measurement, curve, curves) ? fraction_reached(measurement, curve) : -1;
  });
  std::iter_swap(curves.begin(), std::ranges::min_element(curves, {}, distance));
  const double of_chosen = fraction_reached(measurement, curves.front());
  for (Curve& curve : curves) {
    const bool is_faster = fraction_reached(measurement, curve) < of_chosen;
    (is_faster ? expectation.faster : expectation.curves).push_back(std::move(curve));
  }
  expectation.fraction = measurement.fraction_of(expectation.seconds(expectation.largest_bytes));
  return expectation;
}

}  // namespace ringway::explain::benchmarks

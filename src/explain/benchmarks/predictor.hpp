// Predicts the time of one algorithm on given hardware, for every message size.
//
// The time is a latency plus the bytes divided by a bandwidth. The bandwidth comes from the
// simulator, which finds the busiest link. For NCCL, the latency comes from the hops of each
// protocol, and the best protocol counts. For Ringway itself, the latency is simulated too.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "explain/benchmarks/cluster_model.hpp"

namespace ringway::explain::benchmarks {

/// Only the steady rate is needed, and a few repeats or slices show it.
inline constexpr simulate::SimulationOptions kQuickSimulation{.max_work_on_repeats = 20'000,
                                                              .max_work_on_slices = 20'000};

/// One simulated collective. The members refer to each other, so the object cannot move.
struct Simulation {
  Simulation(ClusterModel cluster_model, Collective collective, Algorithm algorithm,
             std::size_t bytes);
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;
  Simulation(Simulation&&) = delete;
  Simulation& operator=(Simulation&&) = delete;
  ~Simulation() = default;

  [[nodiscard]] bool has_background_traffic() const;
  [[nodiscard]] const simulate::LinkLoad& bottleneck() const;
  /// Returns the time if the pipelines are always full, as NCCL keeps them.
  [[nodiscard]] double steady_seconds() const;
  /// Returns the outcome that goes with `steady_seconds`: the bottleneck links are always full.
  [[nodiscard]] simulate::Outcome steady_outcome() const;

  ClusterModel model;
  simulate::Network network;
  plan::Job job;
  simulate::Outcome outcome;
};

/// The time of one algorithm as a function of the size.
struct Curve {
  /// A protocol with a lower latency reaches a smaller fraction of the bandwidth.
  struct ProtocolCost {
    double latency;
    double efficiency;
  };

  Algorithm algorithm{};
  double seconds_per_byte = 0;
  std::vector<ProtocolCost> protocols{};
  Technology technology = Technology::network;     ///< The kind of link that is the bottleneck.
  std::shared_ptr<const Simulation> simulation{};  ///< It may have only some of the hosts.

  [[nodiscard]] double seconds(std::size_t bytes) const;
  /// Returns the bandwidth at this size as a fraction of the peak bandwidth.
  [[nodiscard]] double saturation(std::size_t bytes) const {
    return seconds_per_byte * static_cast<double>(bytes) / seconds(bytes);
  }
};

/// Below this saturation, a size says more about the latency than about the bandwidth.
inline constexpr double kLatencyBound = 0.5;
/// From this saturation on, a size counts as large enough to fill the links.
inline constexpr double kSaturated = 0.9;

/// The predictor caches its simulations, because many tables come from the same machine. Both
/// functions work on the largest size of the measurement.
class Predictor {
 public:
  explicit Predictor(const Overrides& overrides) : overrides_(overrides), builder_(overrides) {}

  /// Returns nothing if the hardware cannot run the algorithm.
  std::optional<Curve> curve(const Measurement& measurement, const Hardware& hardware,
                             Algorithm algorithm);
  /// Simulates all the hosts, or as many as take a reasonable time.
  std::shared_ptr<const Simulation> full_simulation(const Measurement& measurement,
                                                    const Hardware& hardware, Algorithm algorithm);

 private:
  /// Returns null if the algorithm is NVLS and the hardware does not support it.
  std::shared_ptr<const Simulation> simulation(const JobConfig& job, const Hardware& hardware,
                                               Algorithm algorithm, std::size_t bytes,
                                               int max_hosts);

  const Overrides& overrides_;
  ClusterModelBuilder builder_;
  std::map<std::string, std::shared_ptr<const Simulation>> cache_;
};

}  // namespace ringway::explain::benchmarks

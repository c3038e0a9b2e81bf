// The time that a collective should take at each size.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "explain/site.hpp"

namespace ringway::explain {

/// Only the steady rate is wanted, which a few laps or slices show.
inline constexpr simulate::SimulationOptions kQuick{.max_work_on_repeats = 20'000,
                                                    .max_work_on_slices = 20'000};

/// A simulation, with all that it refers to.
struct Scene {
  Scene(Site its_site, const Setting& setting, Algorithm algorithm, std::size_t bytes);
  Scene(const Scene&) = delete;
  Scene& operator=(const Scene&) = delete;
  Scene(Scene&&) = delete;
  Scene& operator=(Scene&&) = delete;
  ~Scene() = default;

  [[nodiscard]] bool is_shared() const;
  [[nodiscard]] const simulate::LinkLoad& busiest() const;
  /// With the pipelines full all the time, as NCCL keeps them.
  [[nodiscard]] double steady_seconds() const;

  Site site;
  simulate::Network network;
  plan::Job job;
  simulate::Outcome outcome;
};

/// Of one algorithm on one machine.
struct Curve {
  struct Start {
    double seconds;
    double share;  ///< Of the bandwidth, which a protocol that starts sooner gives up.
  };

  Algorithm algorithm;
  double seconds_a_byte = 0;
  std::vector<Start> starts{};
  Technology technology = Technology::network;  ///< Of the link that binds.
  std::shared_ptr<const Scene> scene{};         ///< It may have only some of the hosts.

  [[nodiscard]] double seconds(std::size_t bytes) const;
  /// How much of that is spent moving bytes at the full rate.
  [[nodiscard]] double saturation(std::size_t bytes) const {
    return seconds_a_byte * static_cast<double>(bytes) / seconds(bytes);
  }
};

/// Remembers its simulations, since many tables share a machine.
class Expectations {
 public:
  explicit Expectations(const Overrides& given) : given_(given), sites_(given) {}

  /// Empty if the hardware cannot run the way. `bytes` is the largest size.
  std::optional<Curve> curve(Setting setting, const Run& run, const Hardware& hardware,
                             Algorithm algorithm, std::size_t bytes);
  /// With all the hosts, as far as the simulator takes them.
  std::shared_ptr<const Scene> whole_scene(const Setting& setting, const Hardware& hardware,
                                           Algorithm algorithm, std::size_t bytes);

 private:
  std::shared_ptr<const Scene> scene(const Setting& setting, const Hardware& hardware,
                                     Algorithm algorithm, std::size_t bytes, int most_hosts);

  const Overrides& given_;
  SiteBuilder sites_;
  std::map<std::string, std::shared_ptr<const Scene>> scenes_;
};

}  // namespace ringway::explain

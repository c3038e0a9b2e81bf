// What the slow connections have in common: a host's link, or a cut inside the fabric.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "explain/traces/fabric.hpp"
#include "explain/traces/rates.hpp"

namespace ringway::explain {

struct Bottleneck {
  enum class Kind { link, cut };

  Kind kind;
  /// The timeline's. Of a link: those at fault, or both ends where the traces cannot choose.
  std::vector<int> hosts{};
  bool is_ambiguous = false;
  bool slows_sending = false;  ///< Of those hosts.
  bool slows_receiving = false;
  std::vector<std::vector<int>> groups{};  ///< The sides of a cut, if fast connections show them.
  std::vector<int> links{};                ///< The network's, the likeliest first.
  std::vector<int> rival_cuts{};  ///< Links between switches that explain a slow link as well.
  std::vector<std::pair<int, int>> ways{};  ///< The slow connections' hosts, sorted.

  std::size_t connections = 0;  ///< That are slow for it.
  double rate = 0;              ///< Of the hosts' ports meanwhile.
  double throughput = 0;        ///< Of a cut's first link meanwhile.
  double lost = 0;              ///< Seconds of waiting that `usual` would have saved.
};

/// `usual` is the rate of a sound host's link. `fabric` may be null. `foreseen` are the links that
/// by the simulator would make the calls as slow as they were.
std::optional<Bottleneck> find_bottleneck(const Rates& rates, double usual,
                                          const TracedFabric* fabric,
                                          std::span<const int> foreseen);

}  // namespace ringway::explain

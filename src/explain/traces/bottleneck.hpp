// Finds what the slow connections have in common: the link of a host, or a link between switches.
//
// A connection is slow if its receiver waited while both ports ran well below the reference rate.
// It is weighted by the time that it lost. Its candidates are its two hosts and, with a cluster
// file, the cables between switches on its route. A host is ruled out if its port has proved to be
// much faster than this connection.
//
// A greedy set cover then picks the fewest hosts that explain most of the lost time, and another
// picks the fewest cables. One host, or a few, are the answer unless the cables explain clearly
// more. Otherwise the cause is a shared link, which only a cluster file can name.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "explain/traces/fabric.hpp"
#include "explain/traces/rates.hpp"

namespace ringway::explain::traces {

/// Hosts are those of the timeline. Links are those of the network, and need a cluster file.
struct Bottleneck {
  enum class Kind { host_link, shared_link };

  Kind kind;
  /// For a host link, these hosts are at fault. For a shared link, they have slow connections.
  std::vector<int> hosts{};
  std::vector<int> links{};  ///< For a shared link, the most likely one comes first.
  /// The slow connections have these senders and receivers. The list is sorted.
  std::vector<std::pair<int, int>> slow_host_pairs{};
  std::size_t slow_connections = 0;
  double port_rate = 0;     ///< The affected ports carried this mean rate while ranks waited.
  double lost_seconds = 0;  ///< At the reference rate, the waits would be this much shorter.

  // These apply only to a host link.
  bool is_ambiguous = false;  ///< There are two hosts, and either one may be at fault.
  bool slows_sending = false;
  bool slows_receiving = false;
  /// These links between switches would explain the slow connections just as well.
  std::vector<int> alternative_links{};

  // These apply only to a shared link.
  /// These groups of hosts lie on different sides of the link, if fast connections reveal them.
  std::vector<std::vector<int>> groups{};
  double throughput = 0;  ///< The job got this rate from the first link while ranks waited.
};

/// Returns nothing if no connection is slow. `reference_rate` is what a healthy host's link
/// carries. `fabric` may be null. `predicted_links` are the simulator's bottlenecks, if the
/// simulation matches the measured time.
std::optional<Bottleneck> find_bottleneck(const MeasuredRates& rates, double reference_rate,
                                          const TracedFabric* fabric,
                                          std::span<const int> predicted_links);

}  // namespace ringway::explain::traces

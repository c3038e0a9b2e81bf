#include "explain/traces/bottleneck.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "base/union_find.hpp"
#include "explain/finding.hpp"

namespace ringway::explain::traces {
namespace {

/// An explanation must cover this fraction of the lost time. The rest may be noise.
constexpr double kMinExplainedFraction = 0.7;
/// A candidate that explains this fraction of what the best one does is just as likely.
constexpr double kTieFraction = 0.9;
/// Of two tied hosts, one is named alone if its own ports lost this many times as much time.
constexpr double kMinHostContrast = 2;
/// Unrelated faults are rare. If more than one host in this many seems slow, they share a cause.
constexpr std::size_t kMinHostsPerFault = 4;
/// This limit bounds the time of the set cover on a large job.
constexpr std::size_t kMaxCoverSize = 64;
/// More groups than this would not help a reader to find the link.
constexpr std::size_t kMaxHostGroups = 8;

/// The two directions of a cable between switches are consecutive links of the network.
int cable_of(int link) { return link / 2; }

struct SlowConnection {
  const TracedConnection* connection;
  double lost_seconds;
  // These are the candidates for the connection's fault.
  std::vector<int> hosts{};
  std::vector<int> cables{};
};
using Candidates = std::vector<int> SlowConnection::*;

struct Cover {
  std::vector<int> picks;
  std::vector<int> ties;  // These candidates explain about as much as the first pick.
  double first_pick_seconds = 0;
  bool explains_enough = false;
};

Cover greedy_cover(std::span<const SlowConnection> slow_connections, Candidates candidates) {
  std::vector<const SlowConnection*> unexplained;
  double lost_seconds = 0;
  for (const SlowConnection& slow : slow_connections) {
    unexplained.push_back(&slow);
    lost_seconds += slow.lost_seconds;
  }
  Cover cover;
  for (double explained = 0; !cover.explains_enough && cover.picks.size() < kMaxCoverSize;) {
    std::map<int, double> weights;
    for (const SlowConnection* slow : unexplained) {
      for (const int candidate : slow->*candidates) weights[candidate] += slow->lost_seconds;
    }
    if (weights.empty()) break;
    const auto heaviest =
        std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; });
    const int pick = heaviest->first;
    if (cover.picks.empty()) {
      cover.first_pick_seconds = heaviest->second;
      for (const auto& [candidate, weight] : weights) {
        if (candidate != pick && weight >= kTieFraction * heaviest->second)
          cover.ties.push_back(candidate);
      }
    }
    cover.picks.push_back(pick);
    std::erase_if(unexplained, [&](const SlowConnection* slow) {
      return std::ranges::count(slow->*candidates, pick) > 0;
    });
    explained += heaviest->second;
    cover.explains_enough = explained >= kMinExplainedFraction * lost_seconds;
  }
  return cover;
}

class BottleneckFinder {
 public:
  BottleneckFinder(const MeasuredRates& rates, double reference_rate, const TracedFabric* fabric)
      : rates_(rates), reference_rate_(reference_rate), fabric_(fabric) {
    for (const TracedConnection& connection : rates.connections) {
      if (is_slow(connection))
        slow_.push_back({&connection, connection.wait_seconds * shortfall(connection.port_rate())});
    }
    if (!slow_.empty()) find_candidates();
  }

  [[nodiscard]] std::optional<Bottleneck> find(std::span<const int> predicted_links) const {
    if (slow_.empty()) return std::nullopt;
    const Cover hosts = greedy_cover(slow_, &SlowConnection::hosts);
    const Cover cables = greedy_cover(slow_, &SlowConnection::cables);
    const auto is_switch_link = [&](int link) { return fabric_->is_switch_link(link); };
    if (cables.explains_enough && !predicted_links.empty() &&
        std::ranges::all_of(predicted_links, is_switch_link))
      return shared_link({predicted_links.begin(), predicted_links.end()});

    const bool may_be_shared_link = fabric_ == nullptr || cables.explains_enough;
    const bool cables_are_suspect =
        lost_on_suspect_cables_ >= kMinExplainedFraction * lost_seconds_;
    const bool are_few_hosts = hosts.picks.size() * kMinHostsPerFault <= rates_.hosts.size() &&
                               !cables_are_suspect && each_is_slow_with_several(hosts.picks);
    const bool hosts_explain = hosts.explains_enough && (hosts.picks.size() == 1 || are_few_hosts);
    const bool cables_explain_more =
        hosts.first_pick_seconds <
        kTieFraction * std::min(cables.first_pick_seconds, lost_on_suspect_cables_);
    if (hosts.picks.empty() || (may_be_shared_link && (!hosts_explain || cables_explain_more)))
      return shared_link(links_of(cables));
    Bottleneck found = host_link(hosts);
    if (cables.explains_enough && cables_are_suspect) found.alternative_links = links_of(cables);
    return found;
  }

 private:
  [[nodiscard]] bool is_low(double rate) const { return rate < kSlowFraction * reference_rate_; }

  [[nodiscard]] bool is_slow(const TracedConnection& connection) const {
    return connection.wait_seconds > 0 && is_low(connection.port_rate());
  }

  /// Returns the fraction of a wait at this rate that the reference rate would save.
  [[nodiscard]] double shortfall(double rate) const { return 1 - (rate / reference_rate_); }

  [[nodiscard]] fabric::LinkUses switch_links_of(const TracedConnection& connection) const {
    if (fabric_ == nullptr) return {};
    return fabric_->switch_links(connection.from, connection.to);
  }

  void find_candidates() {
    std::map<int, double> proven_by_link;
    for (const TracedConnection& connection : rates_.connections) {
      for (const fabric::LinkUse use : switch_links_of(connection))
        proven_by_link[use.link] = std::max(proven_by_link[use.link], connection.proven_rate);
    }
    // In a ring, only the slow connection itself could rule out its ports, and a clock error may
    // inflate its proven rate. So no host is ruled out there.
    const bool is_ring = rates_.is_ring_like();
    for (SlowConnection& slow : slow_) {
      const TracedConnection& connection = *slow.connection;
      // A port or link is ruled out if it has been nearer to the reference than to this connection.
      const double ruling_out = (connection.port_rate() + reference_rate_) / 2;
      if (is_ring || rates_.hosts[connection.from].out < ruling_out)
        slow.hosts.push_back(connection.from);
      if (is_ring || rates_.hosts[connection.to].in < ruling_out)
        slow.hosts.push_back(connection.to);
      bool has_suspect_cable = false;
      for (const fabric::LinkUse use : switch_links_of(connection)) {
        slow.cables.push_back(cable_of(use.link));
        has_suspect_cable |= proven_by_link[use.link] < ruling_out;
      }
      if (has_suspect_cable) lost_on_suspect_cables_ += slow.lost_seconds;
      lost_seconds_ += slow.lost_seconds;
    }
  }

  /// Hosts that are each slow with only one peer more likely lie at the ends of a shared link.
  [[nodiscard]] bool each_is_slow_with_several(std::span<const int> hosts) const {
    return std::ranges::all_of(hosts, [&](int host) {
      std::set<int> peers;
      for (const SlowConnection& slow : slow_) {
        const TracedConnection& connection = *slow.connection;
        if (std::ranges::count(slow.hosts, host) > 0)
          peers.insert(connection.from == host ? connection.to : connection.from);
      }
      return peers.size() > 1;
    });
  }

  /// Returns the directions of the cables that slow connections use. They are sorted by the time
  /// lost on them over their capacity, so that the narrowest link comes first.
  [[nodiscard]] std::vector<int> links_of(const Cover& cables) const {
    std::set<int> chosen(cables.picks.begin(), cables.picks.end());
    chosen.insert(cables.ties.begin(), cables.ties.end());
    std::map<int, double> loads;
    for (const SlowConnection& slow : slow_) {
      for (const auto [link, fraction] : switch_links_of(*slow.connection)) {
        if (chosen.contains(cable_of(link)))
          loads[link] += fraction * slow.lost_seconds / fabric_->network().capacity(link);
      }
    }
    std::vector<int> links;
    links.reserve(loads.size());
    for (const auto& [link, load] : loads) links.push_back(link);
    std::ranges::stable_sort(links, std::greater{}, [&](int link) { return loads[link]; });
    return links;
  }

  /// Sets the members that describe the cost. `affected_rate` returns a connection's rate at the
  /// bottleneck, or nothing if the bottleneck does not affect it.
  template <class AffectedRate>
  void measure_cost(Bottleneck& found, const AffectedRate& affected_rate) const {
    std::vector<Interval> waits;
    std::set<std::pair<int, int>> host_pairs;
    double wait_seconds = 0;
    double bytes = 0;
    for (const TracedConnection& connection : rates_.connections) {
      const std::optional<double> rate = affected_rate(connection);
      if (!rate) continue;
      waits.insert(waits.end(), connection.waits.begin(), connection.waits.end());
      wait_seconds += connection.wait_seconds;
      bytes += connection.wait_seconds * *rate;
      if (!is_slow(connection)) continue;
      ++found.slow_connections;
      host_pairs.emplace(connection.from, connection.to);
    }
    found.slow_host_pairs = {host_pairs.begin(), host_pairs.end()};
    found.port_rate = bytes / wait_seconds;
    // The waits of different ranks overlap, so the loss comes from the time in which any rank
    // waited.
    found.lost_seconds =
        covered_length(std::move(waits)) * shortfall(found.port_rate) / rates_.coverage;
  }

  /// Returns the time lost while the host's own ports were slow, whatever the other ends carried.
  [[nodiscard]] double lost_at_ports_of(int host) const {
    double lost = 0;
    for (const TracedConnection& connection : rates_.connections) {
      if (connection.from != host && connection.to != host) continue;
      const double rate = connection.from == host ? connection.out_rate : connection.in_rate;
      if (is_low(rate)) lost += connection.wait_seconds * shortfall(rate);
    }
    return lost;
  }

  [[nodiscard]] Bottleneck host_link(const Cover& cover) const {
    Bottleneck found{Bottleneck::Kind::host_link, cover.picks};
    if (cover.picks.size() == 1 && !cover.ties.empty()) {
      int worse = cover.picks.front();
      int better = cover.ties.front();
      if (lost_at_ports_of(worse) < lost_at_ports_of(better)) std::swap(worse, better);
      found.is_ambiguous = lost_at_ports_of(worse) < kMinHostContrast * lost_at_ports_of(better);
      found.hosts = found.is_ambiguous ? std::vector{worse, better} : std::vector{worse};
    }
    std::ranges::sort(found.hosts);

    std::set<int> senders;
    std::set<int> receivers;
    for (const SlowConnection& slow : slow_) {
      for (const int host : slow.hosts) {
        if (!std::ranges::binary_search(found.hosts, host)) continue;
        const bool sends = host == slow.connection->from;
        if ((sends ? senders : receivers).insert(host).second)
          add_host_links(found.links, *slow.connection, sends);
      }
    }
    found.slows_sending = !senders.empty();
    found.slows_receiving = !receivers.empty();
    measure_cost(found, [&](const TracedConnection& connection) -> std::optional<double> {
      if (senders.contains(connection.from) && is_low(connection.out_rate))
        return connection.out_rate;
      if (receivers.contains(connection.to) && is_low(connection.in_rate))
        return connection.in_rate;
      return std::nullopt;
    });
    return found;
  }

  /// Adds the links on which the connection leaves its sender, or else enters its receiver.
  void add_host_links(std::vector<int>& links, const TracedConnection& connection,
                      bool at_sender) const {
    if (fabric_ == nullptr) return;
    using enum simulate::Network::Kind;
    for (const fabric::LinkUse use : fabric_->route(connection.from, connection.to)) {
      if (fabric_->network().kind(use.link) == (at_sender ? from_host : to_host))
        links.push_back(use.link);
    }
  }

  [[nodiscard]] Bottleneck shared_link(std::vector<int> links) const {
    Bottleneck found{
        .kind = Bottleneck::Kind::shared_link, .links = std::move(links), .groups = host_groups()};
    measure_cost(found, [&](const TracedConnection& connection) {
      return is_slow(connection) ? std::optional{connection.port_rate()} : std::nullopt;
    });
    std::set<int> hosts;
    for (const auto& [from, to] : found.slow_host_pairs) hosts.insert({from, to});
    found.hosts = {hosts.begin(), hosts.end()};
    if (!found.links.empty()) found.throughput = throughput_of(found.links.front());
    return found;
  }

  [[nodiscard]] double throughput_of(int link) const {
    double bytes = 0;
    std::vector<Interval> waits;
    for (const TracedConnection& connection : rates_.connections) {
      for (const fabric::LinkUse use : switch_links_of(connection)) {
        if (use.link != link) continue;
        bytes += use.fraction * connection.bytes;
        waits.insert(waits.end(), connection.waits.begin(), connection.waits.end());
      }
    }
    return waits.empty() ? 0 : bytes / covered_length(std::move(waits));
  }

  /// Returns the groups that fast connections form, if nearly all lost time is between such groups.
  /// A ring gives none, because a link that is full in only one direction would show wrong groups.
  [[nodiscard]] std::vector<std::vector<int>> host_groups() const {
    if (rates_.is_ring_like()) return {};
    UnionFind sets(rates_.hosts.size());
    for (const TracedConnection& connection : rates_.connections) {
      if (!is_slow(connection) && !is_low(connection.proven_rate))
        sets.join(connection.from, connection.to);
    }
    double lost_between_groups = 0;
    for (const SlowConnection& slow : slow_) {
      if (sets.find(slow.connection->from) != sets.find(slow.connection->to))
        lost_between_groups += slow.lost_seconds;
    }
    std::map<int, std::vector<int>> members;
    for (int host = 0; host < std::ssize(rates_.hosts); ++host)
      members[sets.find(host)].push_back(host);
    if (lost_between_groups < kTieFraction * lost_seconds_ || members.size() > kMaxHostGroups)
      return {};
    std::vector<std::vector<int>> groups;
    for (auto& [root, group] : members) {
      if (group.size() < 2) return {};
      groups.push_back(std::move(group));
    }
    std::ranges::sort(groups);
    return groups;
  }

  const MeasuredRates& rates_;
  double reference_rate_;
  const TracedFabric* fabric_;
  std::vector<SlowConnection> slow_;
  double lost_seconds_ = 0;
  // This part of the lost time is on routes with a link between switches that is not ruled out.
  double lost_on_suspect_cables_ = 0;
};

}  // namespace

std::optional<Bottleneck> find_bottleneck(const MeasuredRates& rates, double reference_rate,
                                          const TracedFabric* fabric,
                                          std::span<const int> predicted_links) {
  return BottleneckFinder(rates, reference_rate, fabric).find(predicted_links);
}

}  // namespace ringway::explain::traces

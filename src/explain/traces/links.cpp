#include "explain/traces/links.hpp"

#include <set>

#include "base/union_find.hpp"
#include "explain/finding.hpp"

namespace ringway::explain {
namespace {

using LinkKind = simulate::Network::Kind;

/// Places explain the slow connections if they lie on this share of them, by the time lost.
constexpr double kMax = 0.7;
/// Places that explain this share of what the best does are as likely.
constexpr double kTie = 0.9;
/// One end of a slow connection is blamed if this many times as much speaks against it.
constexpr double kLinkContrast = 2;
/// Unrelated faults are few. Where more hosts would have to be at fault, they share a cause.
constexpr std::size_t kHostsForEachFault = 4;
constexpr std::size_t kMaxPicks = 64;
constexpr std::size_t kMaxGroups = 8;

struct Slow {
  const Connection* connection;
  double lost;
  std::vector<int> hosts{};   // Whose ports have never been much faster than it.
  std::vector<int> cables{};  // Between switches. Each is two links, one for each way.
};
using Places = std::vector<int> Slow::*;

struct Cover {
  std::vector<int> picks;
  std::vector<int> ties;  // With the first pick.
  double explained = 0;   // By the first.
  bool is_enough = false;
};

/// Picks the place that explains the most, again and again.
Cover cover(std::span<const Slow> slows, Places places) {
  std::vector<const Slow*> open;
  double all = 0;
  for (const Slow& slow : slows) {
    open.push_back(&slow);
    all += slow.lost;
  }
  Cover cover;
  for (double explained = 0; !cover.is_enough && cover.picks.size() < kMaxPicks;) {
    std::map<int, double> weights;
    for (const Slow* slow : open) {
      for (const int place : slow->*places) weights[place] += slow->lost;
    }
    if (weights.empty()) break;
    const auto [best, most] =
        *std::ranges::max_element(weights, {}, [](auto it) { return it.second; });
    for (const auto& [place, weight] : weights) {
      if (cover.picks.empty() && place != best && weight >= kTie * most)
        cover.ties.push_back(place);
    }
    if (cover.picks.empty()) cover.explained = most;
    cover.picks.push_back(best);
    std::erase_if(open,
                  [&](const Slow* slow) { return std::ranges::count(slow->*places, best) > 0; });
    explained += most;
    cover.is_enough = explained >= kMax * all;
  }
  return cover;
}

class Locator {
 public:
  Locator(const Rates& rates, double usual, const TracedFabric* fabric)
      : rates_(rates), usual_(usual), fabric_(fabric) {
    for (const Connection& it : rates.connections) {
      if (is_slow(it)) slows_.push_back({&it, it.seconds * (1 - (it.rate() / usual))});
    }
    if (slows_.empty()) return;
    std::map<int, double> reached;  // By link.
    for (const Connection& connection : rates.connections) {
      for (const fabric::LinkUse use : cuts_of(connection))
        reached[use.link] = std::max(reached[use.link], connection.reached);
    }
    // There a port has no other connection to clear it, and a clock's error may flatter its own.
    const bool is_ring = !rates.have_several_peers();
    for (Slow& slow : slows_) {
      const Connection& it = *slow.connection;
      const double clearing = (it.rate() + usual) / 2;
      if (is_ring || rates.hosts[it.from].out < clearing) slow.hosts.push_back(it.from);
      if (is_ring || rates.hosts[it.to].in < clearing) slow.hosts.push_back(it.to);
      for (const fabric::LinkUse use : cuts_of(it)) slow.cables.push_back(use.link / 2);
      if (std::ranges::any_of(cuts_of(it),
                              [&](fabric::LinkUse use) { return reached[use.link] < clearing; }))
        uncleared_cut_lost_ += slow.lost;
      lost_ += slow.lost;
    }
  }

  [[nodiscard]] std::optional<Bottleneck> find(std::span<const int> foreseen) const {
    if (slows_.empty()) return std::nullopt;
    const Cover hosts = cover(slows_, &Slow::hosts);
    const Cover cables = cover(slows_, &Slow::cables);
    std::vector<int> known;
    std::ranges::copy_if(foreseen, std::back_inserter(known),
                         [&](int link) { return is_cut(link); });
    if (cables.is_enough && !known.empty() && known.size() == foreseen.size()) return of_cut(known);

    const bool may_be_cut = fabric_ == nullptr || cables.is_enough;
    const bool are_few = hosts.picks.size() * kHostsForEachFault <= rates_.hosts.size() &&
                         uncleared_cut_lost_ < kMax * lost_ && each_has_several_peers(hosts.picks);
    const bool hosts_do = hosts.is_enough && (hosts.picks.size() == 1 || are_few);
    const bool cut_does_better =
        hosts.explained < kTie * std::min(cables.explained, uncleared_cut_lost_);
    if (hosts.picks.empty() || (may_be_cut && (!hosts_do || cut_does_better)))
      return of_cut(links_of(cables));
    Bottleneck found = of_hosts(hosts);
    if (cables.is_enough && uncleared_cut_lost_ >= kMax * lost_)
      found.rival_cuts = links_of(cables);
    return found;
  }

 private:
  [[nodiscard]] bool is_slow(const Connection& it) const {
    return it.seconds > 0 && it.rate() < kSlowFraction * usual_;
  }

  [[nodiscard]] bool is_cut(int link) const {
    return fabric_->network().kind(link) == LinkKind::between_switches;
  }

  [[nodiscard]] fabric::LinkUses cuts_of(const Connection& connection) const {
    if (fabric_ == nullptr) return {};
    fabric::LinkUses uses = fabric_->route(connection.from, connection.to);
    std::erase_if(uses, [&](fabric::LinkUse use) { return !is_cut(use.link); });
    return uses;
  }

  /// Two hosts that are each slow with one peer are more likely the two ends of a cut.
  [[nodiscard]] bool each_has_several_peers(std::span<const int> hosts) const {
    return std::ranges::all_of(hosts, [&](int host) {
      std::set<int> peers;
      for (const Slow& slow : slows_) {
        if (std::ranges::count(slow.hosts, host) > 0)
          peers.insert(slow.connection->from + slow.connection->to - host);
      }
      return peers.size() > 1;
    });
  }

  /// The directions of the cables that slow connections take, the fullest first.
  [[nodiscard]] std::vector<int> links_of(const Cover& cables) const {
    std::set<int> chosen(cables.picks.begin(), cables.picks.end());
    chosen.insert(cables.ties.begin(), cables.ties.end());
    std::map<int, double> loads;
    for (const Slow& slow : slows_) {
      for (const auto [link, share] : cuts_of(*slow.connection)) {
        if (chosen.contains(link / 2))
          loads[link] += share * slow.lost / fabric_->network().capacity(link);
      }
    }
    std::vector<int> links;
    links.reserve(loads.size());
    for (const auto& [link, load] : loads) links.push_back(link);
    std::ranges::stable_sort(links, std::greater{}, [&](int link) { return loads[link]; });
    return links;
  }

  /// Waits overlap, so what is lost is a share of the time in which anyone waited.
  template <class RateOf>
  void sum_up(Bottleneck& found, const RateOf& rate_of) const {
    std::vector<Span> waits;
    std::set<std::pair<int, int>> ways;
    double seconds = 0;
    for (const Connection& connection : rates_.connections) {
      const std::optional<double> rate = rate_of(connection);
      if (!rate) continue;
      waits.insert(waits.end(), connection.waits.begin(), connection.waits.end());
      seconds += connection.seconds;
      found.rate += connection.seconds * *rate;
      if (!is_slow(connection)) continue;
      ++found.connections;
      ways.emplace(connection.from, connection.to);
    }
    found.ways = {ways.begin(), ways.end()};
    found.rate /= seconds;
    found.lost =
        seconds_in(united(std::move(waits))) * (1 - (found.rate / usual_)) / rates_.coverage;
  }

  /// The time lost in all waits on the host's ports, whatever the other ends carried.
  [[nodiscard]] double own_evidence(int host) const {
    double lost = 0;
    for (const Connection& it : rates_.connections) {
      const double rate = it.from == host ? it.out_rate : it.in_rate;
      if ((it.from == host || it.to == host) && rate < kSlowFraction * usual_)
        lost += it.seconds * (1 - (rate / usual_));
    }
    return lost;
  }

  [[nodiscard]] Bottleneck of_hosts(const Cover& cover) const {
    Bottleneck found{Bottleneck::Kind::link, cover.picks};
    if (cover.picks.size() == 1 && !cover.ties.empty()) {
      std::vector both{cover.picks.front(), cover.ties.front()};
      std::ranges::sort(both, std::greater{}, [&](int host) { return own_evidence(host); });
      found.is_ambiguous = own_evidence(both[0]) < kLinkContrast * own_evidence(both[1]);
      found.hosts = found.is_ambiguous ? both : std::vector{both[0]};
    }
    std::ranges::sort(found.hosts);

    std::set<int> senders;
    std::set<int> receivers;
    for (const Slow& slow : slows_) {
      for (const int host : slow.hosts) {
        if (!std::ranges::binary_search(found.hosts, host)) continue;
        const bool sends = host == slow.connection->from;
        if (!(sends ? senders : receivers).insert(host).second || fabric_ == nullptr) continue;
        for (const fabric::LinkUse use :
             fabric_->route(slow.connection->from, slow.connection->to)) {
          if (fabric_->network().kind(use.link) ==
              (sends ? LinkKind::from_host : LinkKind::to_host))
            found.links.push_back(use.link);
        }
      }
    }
    found.slows_sending = !senders.empty();
    found.slows_receiving = !receivers.empty();
    sum_up(found, [&](const Connection& it) -> std::optional<double> {
      if (senders.contains(it.from) && it.out_rate < kSlowFraction * usual_) return it.out_rate;
      if (receivers.contains(it.to) && it.in_rate < kSlowFraction * usual_) return it.in_rate;
      return std::nullopt;
    });
    return found;
  }

  [[nodiscard]] Bottleneck of_cut(std::vector<int> links) const {
    Bottleneck found{.kind = Bottleneck::Kind::cut, .groups = sides(), .links = std::move(links)};
    sum_up(found, [&](const Connection& it) {
      return is_slow(it) ? std::optional{it.rate()} : std::nullopt;
    });
    std::set<int> hosts;
    for (const auto& [from, to] : found.ways) hosts.insert({from, to});
    found.hosts = {hosts.begin(), hosts.end()};
    if (found.links.empty()) return found;

    std::vector<Span> waits;
    for (const Connection& connection : rates_.connections) {
      for (const auto [link, share] : cuts_of(connection)) {
        if (link != found.links.front()) continue;
        found.throughput += share * connection.bytes;
        waits.insert(waits.end(), connection.waits.begin(), connection.waits.end());
      }
    }
    found.throughput = waits.empty() ? 0 : found.throughput / seconds_in(united(std::move(waits)));
    return found;
  }

  /// The hosts that fast connections join, if the slow ones run between such groups. Not in a ring,
  /// where a cut that is full in one direction would show the wrong ones.
  [[nodiscard]] std::vector<std::vector<int>> sides() const {
    if (!rates_.have_several_peers()) return {};
    UnionFind sets(rates_.hosts.size());
    for (const Connection& it : rates_.connections) {
      if (!is_slow(it) && it.reached >= kSlowFraction * usual_) sets.join(it.from, it.to);
    }
    double crossing = 0;
    for (const Slow& slow : slows_)
      crossing +=
          sets.find(slow.connection->from) != sets.find(slow.connection->to) ? slow.lost : 0;
    std::map<int, std::vector<int>> members;
    for (int host = 0; host < std::ssize(rates_.hosts); ++host)
      members[sets.find(host)].push_back(host);
    if (crossing < kTie * lost_ || members.size() > kMaxGroups) return {};
    std::vector<std::vector<int>> groups;
    for (auto& [root, group] : members) {
      if (group.size() < 2) return {};
      groups.push_back(std::move(group));
    }
    std::ranges::sort(groups);
    return groups;
  }

  const Rates& rates_;
  double usual_;
  const TracedFabric* fabric_;
  std::vector<Slow> slows_;
  double lost_ = 0;
  double uncleared_cut_lost_ = 0;  // On links between switches that no fast connection takes.
};

}  // namespace

std::optional<Bottleneck> find_bottleneck(const Rates& rates, double usual,
                                          const TracedFabric* fabric,
                                          std::span<const int> foreseen) {
  return Locator(rates, usual, fabric).find(foreseen);
}

}  // namespace ringway::explain

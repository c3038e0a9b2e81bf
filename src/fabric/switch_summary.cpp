#include "fabric/switch_summary.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/host_list.hpp"

namespace ringway::fabric {
namespace {

double total_rate(const PortCounts& ports) {
  double total = 0;
  for (const auto& [rate, count] : ports) total += rate * count;
  return total;
}

}  // namespace

std::optional<double> SwitchGroup::oversubscription() const {
  constexpr double kMinRatio = 1.005;  // A smaller ratio is 1 when it is rounded to three digits.
  if (to_switches.empty() || total_rate(to_hosts) <= kMinRatio * total_rate(to_switches))
    return std::nullopt;
  return total_rate(to_hosts) / total_rate(to_switches);
}

std::vector<SwitchGroup> group_switches(const Cluster& cluster) {
  using DownAndUp = std::pair<PortCounts, PortCounts>;
  std::vector<DownAndUp> ports(cluster.switches.size());
  for (const Host& host : cluster.hosts) {
    for (const Nic& nic : host.nics) {
      if (nic.to_switch != kNone)
        ++ports[nic.to_switch].first[nic.wire.line_rate.bits_per_second()];
    }
  }
  for (const auto& [left, right, wire, count] : cluster.links) {
    for (const int end : {left, right})
      ports[end].second[wire.line_rate.bits_per_second()] += count;
  }
  std::map<DownAndUp, std::vector<std::string>, std::greater<>> names_by_ports;
  for (std::size_t index = 0; index < ports.size(); ++index)
    names_by_ports[ports[index]].push_back(cluster.switches[index].name);

  std::vector<SwitchGroup> groups;
  for (auto& [its_ports, names] : names_by_ports) {
    std::ranges::sort(names, is_naturally_before);
    groups.push_back({std::move(names), its_ports.first, its_ports.second});
  }
  return groups;
}

}  // namespace ringway::fabric

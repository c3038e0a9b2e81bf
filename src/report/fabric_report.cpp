#include "report/fabric_report.hpp"

#include <map>
#include <optional>

#include <fmt/core.h>

#include "base/host_list.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "fabric/switch_summary.hpp"
#include "report/json.hpp"
#include "report/text/numbers.hpp"
#include "report/text/prose.hpp"
#include "report/text/table.hpp"

namespace ringway::report {
namespace {

using fabric::Cluster;
using fabric::kNone;

std::string ports_text(const fabric::PortCounts& ports) {
  std::string text;
  for (const auto& [bits, count] : ports)
    text += fmt::format("{}{} x {}", text.empty() ? "" : " + ", count,
                        format_rate(Rate::of_bits(bits)));
  return text.empty() ? "-" : text;
}

Rows switch_rows(const Cluster& cluster) {
  constexpr std::size_t kMaxNamesLength = 36;
  Rows rows{{"Switches", "count", "ports to hosts", "ports to switches", "oversubscription"}};
  for (const fabric::SwitchGroup& group : fabric::group_switches(cluster)) {
    const std::optional<double> ratio = group.oversubscription();
    rows.push_back({shortened(fold_names(group.names), kMaxNamesLength),
                    std::to_string(group.names.size()), ports_text(group.to_hosts),
                    ports_text(group.to_switches), ratio ? fmt::format("{:.3g}:1", *ratio) : ""});
  }
  return rows;
}

std::vector<std::string> traffic_lines(const Cluster& cluster) {
  std::map<std::string, std::size_t> flows;
  for (const fabric::BackgroundFlow& flow : cluster.background_flows) ++flows[flow.name];
  std::vector<std::string> lines;
  lines.reserve(flows.size() + cluster.background_collectives.size());
  for (const auto& [name, count] : flows)
    lines.push_back(fmt::format("{}: {}", name, counted(count, "flow")));
  for (const fabric::BackgroundCollective& background : cluster.background_collectives) {
    lines.push_back(fmt::format("{}: {} of {} on {}", background.name,
                                command_name(background.collective),
                                format_amount(static_cast<double>(background.bytes)),
                                counted(background.hosts.size(), "host")));
  }
  return lines;
}

Json link_json(const std::string& left, const std::string& right, const fabric::Wire& wire,
               int count) {
  return {{"between", Json::array({left, right})},
          {"count", count},
          {"bandwidth", wire.line_rate.bytes_per_second() / 1e9},
          {"efficiency", wire.efficiency},
          {"latency", wire.latency},
          {"queue", wire.queue}};
}

Json traffic_json(const Cluster& cluster) {
  Json traffic = Json::array();
  for (const fabric::BackgroundFlow& flow : cluster.background_flows) {
    traffic.push_back(
        {{"name", flow.name},
         {"from", cluster.hosts[flow.from].name},
         {"to", cluster.hosts[flow.to].name},
         {"rate", flow.max_rate ? Json(flow.max_rate->bytes_per_second() / 1e9) : Json()}});
  }
  for (const fabric::BackgroundCollective& background : cluster.background_collectives) {
    Json hosts = Json::array();
    for (const int host : background.hosts) hosts.push_back(cluster.hosts[host].name);
    traffic.push_back({{"name", background.name},
                       {"collective", command_name(background.collective)},
                       {"bytes", background.bytes},
                       {"algorithm", background.algorithm},
                       {"hosts", hosts}});
  }
  return traffic;
}

}  // namespace

std::string fabric_table(const Cluster& cluster) {
  std::size_t ranks = 0;
  for (const fabric::Host& host : cluster.hosts) ranks += host.ranks;
  const std::size_t switches = cluster.switches.size();
  std::string text = fmt::format("{} with {}, {} switch{}\n", counted(cluster.hosts.size(), "host"),
                                 counted(ranks, "rank"), switches, switches == 1 ? "" : "es");
  if (switches > 0) text += '\n' + columns(switch_rows(cluster), "<><<>");
  return text + section("Background traffic", traffic_lines(cluster)) +
         section("Assumptions", cluster.assumptions);
}

std::string fabric_json(const Cluster& cluster) {
  Json hosts = Json::array();
  Json switches = Json::array();
  Json links = Json::array();
  for (int index = 0; const fabric::Host& host : cluster.hosts) {
    hosts.push_back({{"name", host.name}, {"ranks", host.ranks}});
    for (const auto& [wire, to_switch, to_host] : host.nics) {
      if (to_switch != kNone)
        links.push_back(link_json(host.name, cluster.switches[to_switch].name, wire, 1));
      if (to_host > index)
        links.push_back(link_json(host.name, cluster.hosts[to_host].name, wire, 1));
    }
    ++index;
  }
  for (const fabric::Switch& each : cluster.switches) switches.push_back(each.name);
  for (const auto& [left, right, wire, count] : cluster.links) {
    links.push_back(
        link_json(cluster.switches[left].name, cluster.switches[right].name, wire, count));
  }
  return printed({{"format", 1},
                  {"overhead", cluster.overhead},
                  {"window", cluster.window ? Json(*cluster.window) : Json()},
                  {"hosts", hosts},
                  {"switches", switches},
                  {"links", links},
                  {"traffic", traffic_json(cluster)},
                  {"assumptions", cluster.assumptions}});
}

}  // namespace ringway::report

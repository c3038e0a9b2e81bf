#include "report/outcome.hpp"

#include <fmt/format.h>

#include "report/json.hpp"
#include "report/text/numbers.hpp"
#include "report/text/prose.hpp"

namespace ringway::report {

std::string describe(const plan::Job& job) {
  return fmt::format("{}{}, {} on {}{}", command_name(job.collective),
                     job.collective == Collective::barrier
                         ? ""
                         : fmt::format(" of {}", format_amount(static_cast<double>(job.bytes))),
                     counted(job.ranks(), "rank"), counted(job.order.size(), "host"),
                     job.groups > 1 ? fmt::format(" in {} groups", job.groups) : "");
}

std::string describe(const plan::Job& job, const fabric::Cluster& cluster) {
  return fmt::format("{}: {}", cluster.name.substr(cluster.name.rfind('/') + 1), describe(job));
}

std::vector<std::string> host_names(const fabric::Cluster& cluster, const plan::HostOrder& order) {
  std::vector<std::string> names;
  names.reserve(order.size());
  for (const plan::JobHost& member : order) names.push_back(cluster.hosts[member.host].name);
  return names;
}

std::string describe_limit(const simulate::Network& network, const simulate::Outcome& outcome) {
  if (outcome.bottlenecks == 0) return "nothing";
  if (outcome.is_window_bound()) return "the connections' windows";
  if (outcome.is_latency_bound()) return "latency";
  const std::string first = network.name(outcome.loads.front().link).all;
  return outcome.bottlenecks == 1
             ? first
             : fmt::format("{} and {}", first, counted(outcome.bottlenecks - 1, "more link"));
}

Json job_json(const plan::Job& job) {
  return {{"format", 1},
          {"collective", command_name(job.collective)},
          {"bytes", job.bytes},
          {"ranks", job.ranks()},
          {"hosts", job.order.size()},
          {"groups", job.groups}};
}

Json bottleneck_json(const simulate::Network& network, const simulate::Outcome& outcome) {
  if (outcome.bottlenecks == 0) return nullptr;
  const simulate::Network::Name name = network.name(outcome.loads.front().link);
  Json users = Json::array();
  for (const auto& [who, is_own, connections, bytes] : outcome.users) {
    users.push_back(
        {{"name", who}, {"own", is_own}, {"connections", connections}, {"bytes", bytes}});
  }
  return {{"from", name.from},
          {"to", name.to},
          {"name", name.all},
          {"limit", outcome.is_latency_bound() ? "latency" : "bandwidth"},
          {"window_bound", outcome.is_window_bound()},
          {"links", outcome.bottlenecks},
          {"shared_by", users}};
}

}  // namespace ringway::report

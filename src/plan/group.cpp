#include "plan/group.hpp"

#include <utility>

namespace ringway::plan {

Group group_of(const fabric::Cluster& cluster, const Job& job, int index) {
  Group group;
  int ranks_in_job = 0;
  int ranks_in_group = 0;
  for (const auto [host, ranks] : job.order) {
    const auto& intra_host = job.order.size() > 1 ? cluster.hosts[host].intra_host
                                                  : cluster.hosts[host].intra_host_alone;
    HostPart part{host, intra_host.get(), ranks_in_group, {}};
    for (int local = (index - (ranks_in_job % job.groups) + job.groups) % job.groups; local < ranks;
         local += job.groups) {
      part.locals.push_back(local);
      ++ranks_in_group;
    }
    ranks_in_job += ranks;
    if (!part.locals.empty()) group.push_back(std::move(part));
  }
  return group;
}

std::vector<simulate::RouteEnd> ends_of(const Group& group) {
  std::vector<simulate::RouteEnd> ends;
  for (const HostPart& part : group) {
    for (const int local : part.locals) {
      ends.push_back(
          {part.host, part.intra_host, local,
           part.intra_host == nullptr ? fabric::kNone : part.intra_host->gpus[local].own_net});
    }
  }
  return ends;
}

}  // namespace ringway::plan

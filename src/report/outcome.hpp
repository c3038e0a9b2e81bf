// What the reports on simulations have in common.
#pragma once

#include <string>
#include <vector>

#include "plan/job.hpp"
#include "report/json.hpp"

namespace ringway {

/// Such as "allreduce of 1 GiB, 16 ranks on 2 hosts".
std::string describe(const plan::Job& job);
std::vector<std::string> host_names(const fabric::Cluster& cluster, const plan::Order& order);

/// Of one of the job's groups.
double busbw(const plan::Job& job, double seconds);

/// Its links in a few words; "latency" if that takes longer than they do.
std::string describe_limit(const simulate::Network& network, const simulate::Outcome& outcome);

/// The keys that say what was asked.
Json job_json(const plan::Job& job);
/// Null if no link is used.
Json bottleneck_json(const simulate::Network& network, const simulate::Outcome& outcome);

}  // namespace ringway

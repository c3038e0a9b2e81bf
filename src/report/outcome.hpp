// What the reports on simulations have in common.
#pragma once

#include <array>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "plan/job.hpp"

namespace ringway::report {

inline constexpr std::array<const char*, simulate::kPhases> kPhaseNames{
    "reduce in hosts", "reduce between hosts", "copy between hosts", "copy in hosts"};

/// Such as "allreduce of 1 GiB, 16 ranks on 2 hosts".
std::string describe(const plan::Job& job);
/// With the name of the cluster's file, but not its folder, since pages are passed on.
std::string describe(const plan::Job& job, const fabric::Cluster& cluster);
std::vector<std::string> host_names(const fabric::Cluster& cluster, const plan::HostOrder& order);

/// Of one of the job's groups.
double busbw(const plan::Job& job, double seconds);

/// Its links in a few words; "latency" if that takes longer than they do.
std::string describe_limit(const simulate::Network& network, const simulate::Outcome& outcome);

/// The keys that say what was asked.
nlohmann::ordered_json job_json(const plan::Job& job);
/// Null if no link is used.
nlohmann::ordered_json bottleneck_json(const simulate::Network& network,
                                       const simulate::Outcome& outcome);

}  // namespace ringway::report

// The phrases and JSON objects that the reports on simulations have in common.
#pragma once

#include <array>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "plan/job.hpp"

namespace ringway::report {

/// The names are in the order of `simulate::Phase`. They are values in the JSON, so they must not
/// change.
inline constexpr std::array<const char*, simulate::kPhases> kPhaseNames{
    "reduce in hosts", "reduce between hosts", "copy between hosts", "copy in hosts"};

/// Returns a phrase such as "allreduce of 1 GiB, 16 ranks on 2 hosts".
std::string describe(const plan::Job& job);
/// Puts the name of the cluster's file first. The folder is left out, because pages are passed on
/// to other people.
std::string describe(const plan::Job& job, const fabric::Cluster& cluster);
std::vector<std::string> host_names(const fabric::Cluster& cluster, const plan::HostOrder& order);

/// Names the bottleneck links in a few words. Returns "latency" if latency limits the time, and
/// "nothing" if no link is used.
std::string describe_limit(const simulate::Network& network, const simulate::Outcome& outcome);

/// Returns the keys that describe the job.
nlohmann::ordered_json job_json(const plan::Job& job);
/// Returns null if no link is used.
nlohmann::ordered_json bottleneck_json(const simulate::Network& network,
                                       const simulate::Outcome& outcome);

}  // namespace ringway::report

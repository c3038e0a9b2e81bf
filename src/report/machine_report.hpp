// Renders the results of `ringway topo`, and the parts that `ringway channels` repeats.
#pragma once

#include <string>

#include "report/json.hpp"
#include "topology/machine.hpp"

namespace ringway::report {

std::string machine_table(const topology::Machine& machine);
std::string machine_json(const topology::Machine& machine);
std::string machine_svg(const topology::Machine& machine);

/// Returns "NCCL" or "RCCL".
std::string_view library_name(const topology::Graph& graph);
/// Returns one line with the machine's name and device counts.
std::string machine_headline(const topology::Machine& machine);
/// Returns the sections that list the anomalies and the assumptions.
std::string machine_remarks(const topology::Machine& machine);
/// Returns the JSON keys that both commands have: the name, GPUs, nets, findings and assumptions.
Json machine_summary(const topology::Machine& machine);

}  // namespace ringway::report

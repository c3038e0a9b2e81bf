// The results of `ringway topo`, and the parts that `ringway channels` repeats.
#pragma once

#include <string>

#include <nlohmann/json_fwd.hpp>

#include "topology/machine.hpp"

namespace ringway::report {

std::string machine_table(const topology::Machine& machine);
std::string machine_json(const topology::Machine& machine);
std::string machine_svg(const topology::Machine& machine);

/// "NCCL" or "RCCL".
std::string_view library_name(const topology::Graph& graph);
/// One line with its name and devices.
std::string machine_headline(const topology::Machine& machine);
/// Its findings and assumptions.
std::string machine_remarks(const topology::Machine& machine);
/// Its name, GPUs, nets, findings and assumptions.
nlohmann::ordered_json machine_summary(const topology::Machine& machine);
/// On one line.
std::string to_text(const nlohmann::ordered_json& json);

}  // namespace ringway::report

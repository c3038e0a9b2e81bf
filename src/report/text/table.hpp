// Lays out tables for a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ringway::report {

using Rows = std::vector<std::vector<std::string>>;

/// Pads the cells so that they line up. `alignments` has a '<' (left) or a '>' (right) for each
/// column.
std::string columns(const Rows& rows, std::string_view alignments);

}  // namespace ringway::report

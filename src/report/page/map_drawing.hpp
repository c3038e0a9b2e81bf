#pragma once

#include <string>
#include <string_view>

#include "report/page/load_map.hpp"
#include "report/page/markup.hpp"

namespace ringway::report::page {

/// Such as "leaf[0-3] -> spine0".
std::string name_of(const LoadMap& map, const LoadMap::Bundle& bundle);
/// "binds", "3 bind", or nothing.
std::string describe_binding(const LoadMap::Bundle& bundle);

/// A folded map as SVG: a row of boxes for each tier, and a line for each direction.
Markup draw_map(const LoadMap& map, std::string_view title);

}  // namespace ringway::report::page

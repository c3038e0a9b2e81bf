// Lists of ranks and hosts, short enough for a sentence.
#pragma once

#include <string>
#include <vector>

namespace ringway::explain {

/// Returns a sorted host list such as "h[0-3,7]". A long list is cut off.
std::string name_list(std::vector<std::string> names);
/// Returns a phrase such as "rank 3" or "ranks 0-3,7".
std::string rank_list(const std::vector<int>& ranks);

}  // namespace ringway::explain

// Reads and writes Slurm's host-list syntax, such as "gpu[07-09,12]-ib,login".
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ringway {

inline constexpr std::size_t kMaxHosts = 65536;

/// Returns the names in a host list. Commas, semicolons and white space all separate names. Throws
/// if the list is malformed or has more than `kMaxHosts` names.
std::vector<std::string> expand_names(std::string_view list);

/// Returns a host list that expands to `names`, in the same order.
std::string fold_names(std::span<const std::string> names);

/// Compares runs of digits as numbers, so that "h2" comes before "h10".
bool is_naturally_before(std::string_view left, std::string_view right);

}  // namespace ringway

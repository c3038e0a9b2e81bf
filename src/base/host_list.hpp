// Slurm's notation for many names, such as "gpu[07-09,12]-ib,login".
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ringway {

inline constexpr std::size_t kMaxHosts = 65536;

/// Blanks and semicolons separate names as commas do. Throws past `kMaxHosts`.
std::vector<std::string> expand_names(std::string_view list);

/// Keeps their order.
std::string fold_names(std::span<const std::string> names);

/// Puts "h2" before "h10".
bool is_naturally_before(std::string_view left, std::string_view right);

}  // namespace ringway

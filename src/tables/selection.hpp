// Resolves the columns that a user names with --weight and --ignore.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ringway::tables {

/// Returns the name of a column without a header, such as "column 0".
std::string name_of_position(std::size_t position);

struct Selection {
  /// The user gives a column by its name, in any letter case, or by its position if it has no name.
  /// `names` are the numeric columns. `others` are the text columns, which may be ignored too.
  Selection(std::span<const std::string> names, std::span<const std::string> others,
            const std::optional<std::string>& weight_name, std::span<const std::string> ignored);

  std::vector<std::size_t> columns;  ///< The indices increase, and there is at least one.
  std::optional<std::size_t> weight;
};

}  // namespace ringway::tables

// Which of a table's columns a user means.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ringway::tables {

/// What a column with no header is called. Positions count from 0.
std::string name_of_position(std::size_t position);

struct Selection {
  /// A column is given by its name, in any letter case, or if it has none by its position.
  /// `others` are the names of columns that hold no numbers, which may be ignored as well.
  Selection(std::span<const std::string> names, std::span<const std::string> others,
            const std::optional<std::string>& weight_name, std::span<const std::string> ignored);

  std::vector<std::size_t> columns;  ///< Increasing, and at least one.
  std::optional<std::size_t> weight;
};

}  // namespace ringway::tables

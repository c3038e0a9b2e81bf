// Reads a table file into a sketch, with its rows shared out among the ranks.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <ringway/quantiles.hpp>

namespace ringway::cli {

struct TableRequest {
  std::string path;
  std::optional<std::string> weight{};
  std::vector<std::string> ignored{};
  char decimal_mark = 0;
  SketchOptions sketch{};
};

struct FileSketch {
  Sketch sketch;                   ///< Of this rank's rows.
  std::vector<std::string> names;  ///< On the rank that leads.
};

/// Rank 0, or in a federation each party, since each has a file of its own.
bool leads(const Communicator& world);

/// Collective, except in a federation. A fault in the file makes every rank throw the same.
FileSketch sketch_file(Communicator& world, const TableRequest& request);

}  // namespace ringway::cli

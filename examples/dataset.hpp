// Loads a CSV table for the training examples, and distributes its rows over the ranks.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <ringway/ringway.hpp>

struct Sample {
  /// The features are standardised over all ranks' rows. A missing value is replaced by the mean.
  std::vector<double> features;
  double target;  ///< The target is the index of a class, or a standardised value.
};

/// One rank's shard of a table.
struct Dataset {
  std::vector<Sample> samples;
  std::size_t total_rows = 0;  ///< This counts the rows of all ranks.
  std::size_t features = 0;
  std::size_t classes = 0;  ///< This is 0 for regression.
  std::string target_name;
  std::vector<std::string> ignored_columns;
};

struct TableFile {
  std::string path;
  std::string target;     ///< If this is empty, the target is the last numeric column.
  char decimal_mark = 0;  ///< If this is 0, the reader detects the mark.
};

/// Reads the table on every rank. Rank r keeps the rows whose index modulo the number of ranks is
/// r. This call is collective.
Dataset load_shard(ringway::Communicator& world, const TableFile& file);

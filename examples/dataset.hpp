#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <ringway/ringway.hpp>

struct Sample {
  std::vector<double> features;  ///< Standardised over all ranks' rows. Missing ones are the mean.
  double target;                 ///< The index of a class, or a standardised value.
};

/// One rank's share of a table's rows.
struct Dataset {
  std::vector<Sample> samples;
  std::size_t total_rows = 0;
  std::size_t features = 0;
  std::size_t classes = 0;  ///< 0 for regression.
  std::string target_name;
  std::vector<std::string> ignored_columns;
};

struct TableFile {
  std::string path;
  std::string target;  ///< Empty for the last column of numbers.
  char decimal_mark = 0;
};

/// Collective. Rank r keeps every row whose number is r modulo the rank count.
Dataset load_share(ringway::Communicator& world, const TableFile& file);

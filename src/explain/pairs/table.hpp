// The results of one test, such as an all-reduce, that was run on many pairs of nodes.
//
// A table comes from a file (read.hpp), or from the logs of many two-host runs. diagnose.hpp turns
// it into a verdict and a list of suspects.
#pragma once

#include <string>
#include <vector>

namespace ringway::explain::pairs {

/// One run. A pair of nodes may have several runs, in either direction.
struct PairResult {
  std::string left;
  std::string right;
  double value;  ///< The value is in the table's unit. It is 0 if the run failed.
};

struct PairTable {
  std::string input;  ///< This names the file, or whatever else the results came from.
  std::string test;   ///< This is empty if the input does not name the test.
  std::vector<PairResult> results;
  std::string unit = "GB/s";  ///< This is empty if the input gives no unit.
  bool is_time = false;       ///< The values are times, so a lower value is better.
  std::string column{};       ///< This is the header above the values, if they have one.
};

using Input = std::vector<PairTable>;

}  // namespace ringway::explain::pairs

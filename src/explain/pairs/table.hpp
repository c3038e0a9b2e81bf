// Results of one test on pairs of nodes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "explain/finding.hpp"
#include "explain/input_file.hpp"

namespace ringway::explain {

struct PairResult {
  std::string left;
  std::string right;
  double value;  ///< 0 if the run failed.
};

struct PairTable {
  std::string input;
  std::string test;  ///< May be empty.
  std::vector<PairResult> results;
  std::string unit = "GB/s";  ///< May be empty.
  bool is_time = false;       ///< Less is then better.
  std::string measure{};      ///< The column that was read.
};

/// A table for each test in a list, matrix or typed lines; none if `text` holds no pairs. Adds to
/// `unread` only if there are some.
std::vector<PairTable> read_pairs(const std::string& name, std::string_view text,
                                  std::vector<UnreadLine>& unread);

}  // namespace ringway::explain

// What there is to say of one table, in the order in which it is said.
#pragma once

#include <string>
#include <vector>

#include "explain/judgement.hpp"

namespace ringway::report {

struct TableStory {
  struct Part {
    std::string label;
    std::string text;  ///< May be empty.
  };

  explicit TableStory(const explain::Judgement& judgement);

  std::string title;  ///< The collective and its ranks.
  std::string headline;
  std::vector<Part> parts;
  std::string advice;  ///< If there is neither a suspect nor a change.
};

/// A bandwidth in GB/s to three digits, without an exponent.
std::string format_bandwidth(double gigabytes_per_second);
/// Such as "NCCL 2.22.3"; empty if the log does not say.
std::string software_of(const explain::Run& run);

}  // namespace ringway::report

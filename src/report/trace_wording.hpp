// A diagnosis of traces in words.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "explain/traces/diagnosis.hpp"

namespace ringway::report {

struct TraceSuspect {
  explain::Suspect suspect;
  double exposed = 0;  ///< Seconds, in all calls together.
  std::vector<int> ranks{};
  std::vector<std::string> hosts{};
  std::vector<std::string> links{};
};

struct TraceWording {
  explicit TraceWording(const explain::TraceDiagnosis& diagnosis);

  std::vector<TraceSuspect> suspects;  ///< A failure first, and then the most costly.
  std::string headline;
  std::vector<std::pair<std::string, std::string>> facts;  ///< Labels, and sentences or nothing.
};

/// Such as "allreduce of 4 MiB by ring".
std::string describe(const explain::CallKind& kind);

}  // namespace ringway::report

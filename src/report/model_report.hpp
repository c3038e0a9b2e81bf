// Renders the answer of `ringway model`.
#pragma once

#include <string>
#include <vector>

#include "simulate/closed_forms.hpp"

namespace ringway::report {

struct ModelReport {
  std::vector<simulate::IdealRing> rings;

  [[nodiscard]] std::string table() const;
  /// The top level has the figures of the first ring, and `results` has those of every ring.
  [[nodiscard]] std::string json() const;
};

}  // namespace ringway::report

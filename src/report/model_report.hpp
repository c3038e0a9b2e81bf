#pragma once

#include <string>
#include <vector>

#include "simulate/closed_forms.hpp"

namespace ringway::report {

struct ModelReport {
  std::vector<simulate::IdealRing> rings;

  [[nodiscard]] std::string table() const;
  /// The first ring's figures stand at the top, and all in `results`.
  [[nodiscard]] std::string json() const;
};

}  // namespace ringway::report

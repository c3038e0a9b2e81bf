#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/curve.hpp"
#include "plan/ecmp.hpp"
#include "simulate/closed_forms.hpp"

namespace ringway::report {

struct SimulationReport {
  const simulate::Network* network;
  plan::Job job;
  plan::Result result;  ///< With hashed routes, of the first draws' median.
  std::size_t most_links;
  std::vector<plan::EcmpSamples> samples{};
  double ideal_seconds = 0;  ///< Beside the draws.
  std::optional<simulate::Overlap> overlap{};

  [[nodiscard]] std::string table() const;
  [[nodiscard]] std::string json() const;
  [[nodiscard]] std::string html(const std::vector<plan::Timing>& curve) const;
};

}  // namespace ringway::report

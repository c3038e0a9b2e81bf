// Guesses which algorithm ran, and so which times are expected.
//
// No table of nccl-tests says which algorithm ran. The guess starts from the algorithm that NCCL
// takes by default, and moves to another plausible one if the measurement is closer to that.
#pragma once

#include <vector>

#include "explain/benchmarks/predictor.hpp"

namespace ringway::explain::benchmarks {

/// No healthy machine exceeds its expected bandwidth by more than this factor.
inline constexpr double kMaxPlausibleFraction = 1.2;

/// This is what one measurement should have been on one guess of the hardware.
struct Expectation {
  Hardware hardware;
  std::size_t largest_bytes;
  /// The first curve is the algorithm that is taken to have run at the largest size. The others are
  /// no faster at that size.
  std::vector<Curve> curves{};
  std::vector<Curve> faster{};  ///< The hardware could run these algorithms, but this job did not.
  Curve slowest_plausible{};    ///< NCCL would not choose a slower algorithm than this one.
  double fraction = 0;  ///< The measured bandwidth over the expected one, at the largest size.

  [[nodiscard]] const Curve& chosen() const { return curves.front(); }
  [[nodiscard]] double seconds(std::size_t bytes) const;
};

Expectation guess_algorithm(const Measurement& measurement, const Hardware& hardware,
                            bool has_topology, Predictor& predictor);

}  // namespace ringway::explain::benchmarks

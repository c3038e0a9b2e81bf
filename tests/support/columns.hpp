// Random columns for tests of quantiles, and the exact ranks against which cuts are checked.
#pragma once

#include <random>
#include <string>
#include <vector>

#include <ringway/quantiles.hpp>

namespace ringway::test {

struct Column {
  std::vector<double> values{};
  std::vector<double> weights{};  ///< An empty list means that each weight is 1.

  [[nodiscard]] Table rows(std::size_t first, std::size_t end) const;
  [[nodiscard]] Table table() const { return rows(0, values.size()); }
};

/// Draws a distribution, an order and a kind of weights at random. The column may have ties, NaNs
/// and infinities. Every value is exact in float32.
Column random_column(std::mt19937_64& random, std::size_t rows);

class ExactRanks {
 public:
  explicit ExactRanks(const Column& column);

  /// Returns the first guarantee that the cuts violate, or an empty string. `width` is the largest
  /// distance allowed between a cut's two rank bounds, in bins.
  [[nodiscard]] std::string fault_in(const Cuts& cuts, int bins, std::size_t column = 0,
                                     double width = 1.0 / 8) const;
  /// Returns the fraction of the weight in each bin.
  [[nodiscard]] std::vector<double> fills(const Cuts& cuts, std::size_t column = 0) const;

 private:
  [[nodiscard]] double fraction_below(double value) const;

  std::vector<double> distinct_;
  std::vector<long double> below_;  // The weight below each distinct value, and then the total.
};

}  // namespace ringway::test

// Columns for tests of quantiles, and the exact sort that their cuts are held to.
#pragma once

#include <random>
#include <string>
#include <vector>

#include <ringway/quantiles.hpp>

namespace ringway::test {

struct Column {
  std::vector<double> values{};
  std::vector<double> weights{};  ///< Empty if each is 1.

  [[nodiscard]] Table rows(std::size_t first, std::size_t end) const;
  [[nodiscard]] Table table() const { return rows(0, values.size()); }
};

/// Of a random distribution, with ties, missing and infinite values, in a random kind of order and
/// with a random kind of weights. The values are float32, too.
Column random_column(std::mt19937_64& random, std::size_t rows);

class ExactRanks {
 public:
  explicit ExactRanks(const Column& column);

  /// The first promise about cuts that these break, or nothing. `width` is in bins.
  [[nodiscard]] std::string fault_in(const Cuts& cuts, int bins, std::size_t column = 0,
                                     double width = 1.0 / 8) const;
  /// Each bin's share of the weight.
  [[nodiscard]] std::vector<double> fills(const Cuts& cuts, std::size_t column = 0) const;

 private:
  [[nodiscard]] double share_below(double value) const;

  std::vector<double> distinct_;
  std::vector<long double> below_;  // And last, the total.
};

}  // namespace ringway::test

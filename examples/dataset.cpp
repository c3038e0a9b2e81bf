#include "dataset.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/names.hpp"
#include "tables/csv_reader.hpp"

namespace {

using Row = std::vector<double>;

constexpr double kMaxClasses = 32;

std::size_t find_target(const std::vector<std::string>& names, const std::string& wanted) {
  if (names.size() < 2) ringway::throw_invalid("two columns of numbers are needed");
  if (wanted.empty()) return names.size() - 1;
  for (std::size_t column = 0; column < names.size(); ++column) {
    if (ringway::same_word(names[column], wanted)) return column;
  }
  ringway::throw_invalid("'{}' is none of the columns of numbers: {}", wanted,
                         fmt::join(names, ", "));
}

/// A target of a few whole numbers is a class: subtracts the lowest and returns their count.
std::size_t number_classes(ringway::Communicator& world, std::vector<Sample>& samples) {
  std::array<double, 3> most{-HUGE_VAL, -HUGE_VAL, 0};
  auto& [highest, negated_lowest, fraction] = most;
  for (const Sample& sample : samples) {
    highest = std::max(highest, sample.target);
    negated_lowest = std::max(negated_lowest, -sample.target);
    fraction = std::max(fraction, sample.target - std::floor(sample.target));
  }
  world.all_reduce(most, ringway::Op::max);
  if (fraction > 0 || highest + negated_lowest >= kMaxClasses) return 0;
  for (Sample& sample : samples) sample.target += negated_lowest;
  return static_cast<std::size_t>(highest + negated_lowest) + 1;
}

/// Gives each of the columns mean 0 and variance 1. `cell(sample, column)` refers to a value.
template <class Cell>
void standardise(ringway::Communicator& world, std::vector<Sample>& samples, std::size_t columns,
                 const Cell& cell) {
  const auto totals = [&](const auto& term) {
    Row sums(columns);
    for (Sample& sample : samples) {
      for (std::size_t column = 0; column < columns; ++column) {
        if (!std::isnan(cell(sample, column))) sums[column] += term(cell(sample, column), column);
      }
    }
    world.all_reduce(sums);
    return sums;
  };
  const Row counts = totals([](double, std::size_t) { return 1.0; });
  const Row means = totals([&](double x, std::size_t column) { return x / counts[column]; });
  const Row variances = totals([&](double x, std::size_t column) {
    return (x - means[column]) * (x - means[column]) / counts[column];
  });
  for (Sample& sample : samples) {
    for (std::size_t column = 0; column < columns; ++column) {
      double& x = cell(sample, column);
      const double spread = std::sqrt(variances[column]);
      // A constant column's spread is the rounding error of its mean.
      const bool varies = spread > 1e-9 * std::abs(means[column]);
      x = varies && !std::isnan(x) ? (x - means[column]) / spread : 0;
    }
  }
}

Dataset read_share(std::size_t rank, std::size_t ranks, const TableFile& file) {
  std::ifstream text(file.path, std::ios::binary);
  if (!text) ringway::throw_invalid("it cannot be opened");
  ringway::tables::CsvReader reader(text, file.decimal_mark);
  const std::vector<std::string> names = reader.number_columns();
  const std::size_t target = find_target(names, file.target);
  Dataset data{.samples = {},
               .features = names.size() - 1,
               .target_name = names[target],
               .ignored_columns = reader.text_columns()};
  for (Row row; reader.read(row); ++data.total_rows) {
    const double value = row[target];
    if (std::isnan(value)) {
      ringway::throw_invalid("line {}: the target, {}, is missing", reader.line(), names[target]);
    }
    if (std::ranges::any_of(row, [](double x) { return std::abs(x) > 1e150; })) {
      ringway::throw_invalid("line {}: a value is too large to train on", reader.line());
    }
    row.erase(row.begin() + static_cast<std::ptrdiff_t>(target));
    if (data.total_rows % ranks == rank) data.samples.push_back({row, value});
  }
  return data;
}

}  // namespace

Dataset load_share(ringway::Communicator& world, const TableFile& file) {
  Dataset data;
  try {
    data = read_share(world.rank(), world.size(), file);
  } catch (const ringway::Error& error) {
    ringway::throw_invalid("{}: {}", file.path, error.what());
  }
  standardise(
      world, data.samples, data.features,
      [](Sample& sample, std::size_t column) -> double& { return sample.features[column]; });
  data.classes = number_classes(world, data.samples);
  if (data.classes == 0) {
    standardise(world, data.samples, 1,
                [](Sample& sample, std::size_t) -> double& { return sample.target; });
  }
  return data;
}

// A table against what its machine should give.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "explain/expectation.hpp"

namespace ringway::explain {

/// Out of place. Where a size was measured several times, the median.
struct Point {
  std::size_t bytes;
  double seconds;
  double best_seconds;  ///< Of either half.
  double busbw;
};

/// From the smallest size up, without the size 0.
std::vector<Point> points_of(const Table& table);

/// The first calls of a sweep pay for a start, so this, not the smallest size, shows the latency.
Point quickest(const std::vector<Point>& points);

struct Judgement {
  const Log* log;
  const Table* table;
  const Run* run;
  Setting setting;
  std::vector<Point> points;

  Verdict verdict = Verdict::unknown;
  std::string doubt{};  ///< Why it is unknown.
  std::string needs{};  ///< The flags or the run that would settle that.
  std::optional<Hardware> hardware{};
  bool is_network_assumed = false;
  std::vector<Curve> curves{};  ///< The first is the one for the largest size.
  std::vector<Curve> faster{};  ///< What the hardware could run, and this job did not.
  std::vector<std::string> notes{};
  std::vector<Suspect> suspects{};  ///< The likeliest first.
  std::vector<Suspect> changes{};   ///< What would gain, though nothing is broken.

  /// These need curves.
  [[nodiscard]] double expected_seconds(std::size_t bytes) const;
  [[nodiscard]] double expected_busbw(std::size_t bytes) const {
    return busbw(bytes, expected_seconds(bytes));
  }
  /// Measured over expected, at the largest size.
  [[nodiscard]] double share() const {
    return points.back().busbw / expected_busbw(points.back().bytes);
  }
  [[nodiscard]] double busbw(std::size_t bytes, double seconds) const;
  [[nodiscard]] bool has_wrong_values() const;
};

/// Leaves the suspects and changes empty.
Judgement judge(const Log& log, const Table& table, const Overrides& given,
                Expectations& expectations);

}  // namespace ringway::explain

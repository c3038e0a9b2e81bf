#pragma once

#include <span>
#include <vector>

#include "sketch/summary.hpp"

namespace ringway::sketch {

inline constexpr std::size_t kMaxBins = 65536;
inline constexpr std::size_t kMaxColumns = std::size_t{1} << 24U;
/// Leaves room to add, with no overflow.
inline constexpr double kMaxWeight = 1e300;

/// One column's summaries. Each level allows wider gaps than the one below, so a summary shrinks to
/// a known size on arriving from there. A level moves up when it has outgrown two such arrivals,
/// which makes the number of levels logarithmic, in whatever order rows and merges come.
class Levels {
 public:
  Levels() = default;
  /// The first of them is level 1; level 0 is a block's.
  explicit Levels(std::vector<Summary> summaries) : summaries_(std::move(summaries)) {}

  [[nodiscard]] std::span<const Summary> summaries() const { return summaries_; }
  [[nodiscard]] std::size_t entries() const;
  [[nodiscard]] double total() const;
  /// All levels merged.
  [[nodiscard]] Summary whole() const;

  /// `scratch` only lends its memory.
  void add_block(const Summary& block, std::size_t bins, Summary& scratch);
  void add(const Levels& other, std::size_t bins);
  void prune(std::size_t most);

 private:
  void absorb(const Summary& arrival, std::size_t level, std::size_t bins, Summary& scratch);

  std::vector<Summary> summaries_;
};

}  // namespace ringway::sketch

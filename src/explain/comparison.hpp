// The sizes at which a later log is slower than an earlier one.
#pragma once

#include <vector>

#include "explain/judgement.hpp"

namespace ringway::explain {

struct Comparison {
  struct Size {
    std::size_t bytes;
    double slowdown;  ///< The later time over the earlier, of each row's faster half.
  };
  /// Neighbouring sizes that all changed one way.
  struct Range {
    std::size_t from_bytes;
    std::size_t to_bytes;
    Size most;
  };

  const Judgement* before;
  const Judgement* after;
  std::vector<Size> sizes{};
  std::vector<Range> regressed{};
  std::vector<Range> improved{};

  [[nodiscard]] Verdict verdict() const;
};

/// Of the tables that have the same collective, ranks, type and operation, and sizes in common.
std::vector<Comparison> compare(const std::vector<Judgement>& judgements, const Log& before,
                                const Log& after);

}  // namespace ringway::explain

#pragma once

#include <optional>

#include "base/units.hpp"

namespace ringway::cli {

/// Tells standard error how far a long read has come. A short one prints nothing.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void update(std::size_t rows, std::optional<double> share);

 private:
  Deadline next_ = Clock::now() + std::chrono::seconds{1};
  bool holds_line_ = false;
};

}  // namespace ringway::cli

// Shows on standard error how many rows of a large file have been read.
#pragma once

#include <optional>

#include "base/units.hpp"

namespace ringway::cli {

/// Nothing is printed during the first second. On a terminal, one line is rewritten and finally
/// erased.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// `fraction` is the part of the file that has been read, if that is known. Output is
  /// rate-limited.
  void update(std::size_t rows, std::optional<double> fraction);

 private:
  Deadline next_update_ = Clock::now() + std::chrono::seconds{1};
  bool is_on_terminal_ = false;
};

}  // namespace ringway::cli

// The form in which system calls take a duration. Only this layer includes it.
#pragma once

#include <ctime>

#include "base/units.hpp"

namespace ringway::os {

inline timespec to_timespec(Duration duration) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(duration);
  return {seconds.count(), std::chrono::nanoseconds{duration - seconds}.count()};
}

}  // namespace ringway::os

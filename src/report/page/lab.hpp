#pragma once

#include <string>

#include "simulate/closed_forms.hpp"

namespace ringway::report::page {

/// A page whose sliders change the ring, starting from this one.
std::string lab(const simulate::IdealRing& ring);

}  // namespace ringway::report::page

// The interactive page of `ringway model --html`.
#pragma once

#include <string>

#include "simulate/closed_forms.hpp"

namespace ringway::report {

/// Returns a page with sliders for the parameters of an ideal ring. The sliders start at `ring`.
std::string ring_lab(const simulate::IdealRing& ring);

}  // namespace ringway::report

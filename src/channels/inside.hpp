#pragma once

#include "fabric/inside.hpp"

namespace ringway::channels {

/// Reads a machine and searches its channels. It is a `fabric::InsideLoader`.
std::shared_ptr<const fabric::Inside> load_inside(const fabric::InsideRequest& request);

}  // namespace ringway::channels

#pragma once

#include <memory>

#include "runtime/backend.hpp"
#include "runtime/settings.hpp"

namespace ringway::star {

/// Joins the federation of `settings.coordinator`, which decides this party's rank.
std::unique_ptr<Backend> join_as_party(const Settings& settings);

}  // namespace ringway::star

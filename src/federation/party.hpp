// The backend of a rank that is a party of a federation.
#pragma once

#include <memory>

#include "bootstrap/settings.hpp"
#include "engine/backend.hpp"

namespace ringway::federation {

/// Joins the federation of `settings.coordinator`, which decides this party's rank.
std::unique_ptr<engine::Backend> join_as_party(const bootstrap::Settings& settings);

}  // namespace ringway::federation

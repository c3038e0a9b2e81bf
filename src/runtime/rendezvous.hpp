#pragma once

#include "runtime/card.hpp"
#include "runtime/membership.hpp"

namespace ringway {

/// Each rank brings its card to rank 0, and gets all the cards or the reason why not. Unless the
/// settings list interfaces, a rank listens on the one through which it reached rank 0.
Meeting meet(const Membership& membership, const Settings& settings);

}  // namespace ringway

#pragma once

#include "runtime/control.hpp"

namespace ringway {

/// Agrees with the other survivors of a failed communicator on who they are.
Meeting meet_survivors(int rank, std::span<const Card> cards, const Settings& settings,
                       Control& control);

}  // namespace ringway

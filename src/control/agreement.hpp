#pragma once

#include "control/control.hpp"

namespace ringway::control {

/// Agrees with the other survivors of a failed communicator on who they are.
bootstrap::JoinResult agree_on_survivors(int rank, std::span<const bootstrap::PeerInfo> peer_infos,
                                         const bootstrap::Settings& settings, Control& control);

}  // namespace ringway::control

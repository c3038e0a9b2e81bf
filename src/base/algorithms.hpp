// The algorithms that are only simulated, as further values of the public `Algorithm`.
//
// NCCL runs them and the library does not, so the public header does not list them and a
// communicator's options reject them. Their numbers leave room for the public ones to grow.
#pragma once

#include <ringway/options.hpp>

namespace ringway {

// NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange): the type holds any int.
/// An all-reduce goes up and down two binary trees, and each tree carries half of the data.
inline constexpr Algorithm kDoubleTree{100};
/// Each host's NVSwitch reduces, and double trees join the hosts.
inline constexpr Algorithm kNvls{101};
/// The network's switches reduce, as with SHARP.
inline constexpr Algorithm kInSwitch{102};
// NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange)

constexpr bool is_nccl_only(Algorithm algorithm) { return algorithm >= kDoubleTree; }
constexpr bool reduces_in_network(Algorithm algorithm) { return algorithm == kInSwitch; }

}  // namespace ringway

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ringway::test {

/// Gives `input`, but for its first byte, to the reader of the network that this byte picks. It may
/// be refused, but must not crash or hang it, prove a key, or yield a rank out of range. Returns
/// whether it was understood.
bool feed_wire(std::string_view input);

/// Inputs that are understood, one for each kind of message.
std::vector<std::string> wire_samples();

}  // namespace ringway::test

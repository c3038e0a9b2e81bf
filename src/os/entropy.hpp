// Random bytes from the kernel, which are fit for secrets.
#pragma once

#include <cstdint>
#include <span>

namespace ringway::os {

/// `bytes` may be at most 256 bytes long.
void fill_random(std::span<std::uint8_t> bytes);

}  // namespace ringway::os

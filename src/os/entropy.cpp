#include "os/entropy.hpp"

#include <unistd.h>

#include "base/errors.hpp"

namespace ringway::os {

void fill_random(std::span<std::uint8_t> bytes) {
  if (getentropy(bytes.data(), bytes.size()) != 0) throw_errno("get random bytes from the kernel");
}

}  // namespace ringway::os

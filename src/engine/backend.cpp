#include "engine/backend.hpp"

#include "base/errors.hpp"

namespace ringway::engine {

void Backend::throw_unusable() const {
  if (closed_) throw_invalid("the communicator is closed");
  throw_invalid("a forked child cannot use its parent's communicator");
}

}  // namespace ringway::engine

#pragma once

#include <sys/types.h>

namespace ringway::os {

/// 0 if it has none, or is gone.
pid_t parent_of(pid_t process);

}  // namespace ringway::os

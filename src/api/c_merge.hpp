// The C API's bytes and merges.
#pragma once

#include <ringway/merge.hpp>
#include <ringway/ringway.h>

struct ringway_bytes {  // NOLINT(readability-identifier-naming): the name is C's.
  ringway::Bytes bytes;
};

namespace ringway {

/// Empty for a null function.
Merge merge_from_c(ringway_merge merge, void* context);

}  // namespace ringway

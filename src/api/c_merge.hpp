// The C API's byte buffer, and the adapter from a C merge function to a `Merge`.
#pragma once

#include <ringway/merge.hpp>
#include <ringway/ringway.h>

struct ringway_bytes {  // NOLINT(readability-identifier-naming): the name is C's.
  ringway::Bytes bytes;
};

namespace ringway {

/// Returns an empty `Merge` if `merge` is null. A non-zero status becomes an exception.
Merge merge_from_c(ringway_merge merge, void* context);

}  // namespace ringway

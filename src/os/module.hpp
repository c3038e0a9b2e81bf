// Parts with heavy dependencies are shared objects of their own, loaded when first needed.
#pragma once

#include <string>

namespace ringway::os {

/// Loads `file` for good, as the dynamic linker finds it, and returns the address of `symbol`.
void* load_symbol(const std::string& file, const std::string& symbol);

}  // namespace ringway::os

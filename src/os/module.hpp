// Loads shared objects at run time. The parts of Ringway that have heavy dependencies are such
// modules, so that a program which does not use them does not need those dependencies.
#pragma once

#include <string>

namespace ringway::os {

/// Loads `file`, which is never unloaded, and returns the address of `symbol`. The dynamic linker's
/// search rules apply. A failure throws an `Error` with the code `unsupported`.
void* load_symbol(const std::string& file, const std::string& symbol);

}  // namespace ringway::os

// Finds the user's own line in a Python stack.
#pragma once

#include "explain/hangs/call.hpp"
#include "explain/hangs/document.hpp"

namespace ringway::explain::hangs {

/// `frames` is a list as the flight recorder writes it, the innermost frame first. Returns a text
/// such as "train.py:30 in step" for the innermost frame outside the installed packages. If there
/// is none, it takes the innermost frame outside PyTorch and Python's library, or else returns
/// null.
const std::string* user_source(Document& document, const Value& frames, TextPool& texts);

}  // namespace ringway::explain::hangs

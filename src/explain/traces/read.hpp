// Reads the traces that Ringway's own tracer writes. docs/traces.md describes the format.
#pragma once

#include <string_view>
#include <vector>

#include "explain/input_file.hpp"
#include "explain/traces/trace.hpp"

namespace ringway::explain::traces {

/// Returns true if the text begins like JSON in the Trace Event format, whichever tool wrote it.
bool is_trace(std::string_view text);

/// Adds one rank's file, or a merged file of many ranks, to `input`. A truncated file contributes
/// its complete calls. Throws if the file is damaged or is not from Ringway, and else returns true.
bool read(const InputFile& file, Input& input, std::vector<UnreadLine>& unread);

}  // namespace ringway::explain::traces

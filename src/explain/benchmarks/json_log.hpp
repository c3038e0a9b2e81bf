// Parses the JSON that `ringway bench --json` and the -J option of nccl-tests write.
#pragma once

#include <string_view>

#include "explain/benchmarks/log.hpp"

namespace ringway::explain::benchmarks {

/// Returns whether the text begins like a JSON object and has the key "results".
bool is_json_log(std::string_view text);

/// Throws if the text is not valid JSON from one of these programs.
Log parse_json_log(const InputFile& file);

}  // namespace ringway::explain::benchmarks

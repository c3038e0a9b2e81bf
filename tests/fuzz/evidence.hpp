// One fuzzing entry point for the readers of a hung job's evidence, and for the diagnosis after
// them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ringway::test {

/// `input` holds the files of ranks 0, 1 and so on, separated by '|'. The readers may reject a
/// file, but nothing may crash or hang, and no rank may be out of range. Returns true if a rank is
/// named.
bool feed_evidence(std::string_view input);

/// Returns a hang in each format.
std::vector<std::string> evidence_samples();

}  // namespace ringway::test

// The entry points for libFuzzer. Its first argument is the corpus folder, to which the samples are
// written. A folder whose name ends in "wire" selects the parsers of network messages, and any
// other selects those of a hung job's evidence.
#include <cstdint>
#include <fstream>

#include "fuzz/evidence.hpp"
#include "fuzz/wire.hpp"

namespace {
bool fuzzes_wire = true;
}  // namespace

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage)
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  if (*argc < 2) return 0;
  const std::string folder = (*argv)[1];
  fuzzes_wire = folder.ends_with("wire");
  const auto samples =
      fuzzes_wire ? ringway::test::wire_samples() : ringway::test::evidence_samples();
  for (std::size_t index = 0; index < samples.size(); ++index)
    std::ofstream(folder + "/sample" + std::to_string(index)) << samples[index];
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  fuzzes_wire ? ringway::test::feed_wire(input) : ringway::test::feed_evidence(input);
  return 0;
}
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)

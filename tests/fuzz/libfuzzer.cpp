// The entry points for libFuzzer. The samples are written to the corpus folder, its first argument.
#include <cstdint>
#include <fstream>

#include "fuzz/wire.hpp"

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage)
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  for (const std::string& sample : ringway::test::wire_samples()) {
    if (*argc > 1) std::ofstream((*argv)[1] + ("/sample" + std::to_string(sample[0]))) << sample;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  ringway::test::feed_wire({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)

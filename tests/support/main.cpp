// The entry point of every test program. It seeds the property tests and selects UCX's back end.
#include <cstdlib>
#include <string_view>

#include <gtest/gtest.h>

int main(int argc, char** argv) {
  // NOLINTBEGIN(concurrency-mt-unsafe)
  // Property tests are seeded. Set RC_PARAMS for another seed or more cases.
  setenv("RC_PARAMS", "seed=1 max_success=40", /*overwrite=*/0);
  if (const char* const back_end = std::getenv("RINGWAY_TEST_UCX")) {
    setenv("UCX_TLS", back_end, /*overwrite=*/1);
    if (std::string_view(back_end) == "tcp") setenv("UCX_NET_DEVICES", "lo", /*overwrite=*/1);
  }
  // NOLINTEND(concurrency-mt-unsafe)
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}

#include <cstdlib>

#include <gtest/gtest.h>

int main(int argc, char** argv) {
  // Property tests are seeded. Set RC_PARAMS for another seed or more cases.
  setenv("RC_PARAMS", "seed=1 max_success=40", /*overwrite=*/0);  // NOLINT(concurrency-mt-unsafe)
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}

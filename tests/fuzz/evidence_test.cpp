// Tests the readers of a hung job's evidence on seeded mutations of valid files.
#include "fuzz/evidence.hpp"

#include <gtest/gtest.h>

#include "fuzz/mutate.hpp"

namespace ringway::test {
namespace {

TEST(Evidence, MutatedFilesAreExplainedOrRejected) {
  std::mt19937 random(16);  // NOLINT(*-random-generator-seed)
  for (const std::string& sample : evidence_samples()) {
    EXPECT_TRUE(feed_evidence(sample)) << sample;
    int named = 0;
    for (int trial = 0; trial < 2000; ++trial)
      named += feed_evidence(mutated(sample, random)) ? 1 : 0;
    EXPECT_GT(named, 100) << sample;
  }
}

}  // namespace
}  // namespace ringway::test

// Seeded mutations of real messages. `scripts/validate fuzz` runs longer, guided by coverage.
#include "fuzz/wire.hpp"

#include <array>
#include <random>

#include <gtest/gtest.h>

namespace ringway::test {
namespace {

TEST(Wire, MutatedMessagesAreUnderstoodOrRefused) {
  const std::array<std::string_view, 9> words{"-1", "4",  "2147483648", "1e999", "null",
                                              "[]", "{}", "\"",         "\xff"};
  std::mt19937 random(1);  // NOLINT(*-random-generator-seed)
  int refused = 0;
  for (const std::string& sample : wire_samples()) {
    EXPECT_TRUE(feed_wire(sample)) << sample;
    for (int trial = 0; trial < 3000; ++trial) {
      std::string input = sample;
      for (auto changes = 1 + (random() % 3); changes > 0; --changes) {
        const std::size_t place = 1 + (random() % input.size());
        const std::string byte(1, static_cast<char>(random()));
        input.replace(place, random() % 3,
                      random() % 2 == 0 ? byte : words[random() % words.size()]);
      }
      refused += feed_wire(input) ? 0 : 1;
    }
  }
  EXPECT_GT(refused, 3000);
}

}  // namespace
}  // namespace ringway::test

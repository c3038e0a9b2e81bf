#include "engine/buffer_claims.hpp"

#include <algorithm>
#include <array>
#include <random>

#include <gtest/gtest.h>

namespace ringway::engine {
namespace {

struct Use {
  std::size_t begin;
  std::size_t size;
  bool writes;
  std::shared_ptr<Completion> call = std::make_shared<Completion>();

  [[nodiscard]] bool conflicts_with(const Use& other) const {
    return (writes || other.writes) &&
           std::max(begin, other.begin) < std::min(begin + size, other.begin + other.size);
  }
};

TEST(BufferClaims, FindWhatAScanOfAllCallsFinds) {
  static constexpr std::array<std::byte, 4096> kMemory{};
  const auto bytes_of = [](const Use& use) {
    return std::span{kMemory}.subspan(use.begin, use.size);
  };
  for (const std::size_t steps_per_lookup : {1, 7, 100}) {
    std::mt19937 random(steps_per_lookup);
    const auto any_use = [&] {
      const std::size_t longest = std::size_t{1} << (random() % 9);
      return Use{random() % (kMemory.size() - longest), random() % longest, random() % 2 == 0};
    };
    BufferClaims claims;
    std::vector<Use> running;
    std::vector<Use> finished;
    for (std::size_t step = 0; step < 20'000; ++step) {
      const Use& added = running.emplace_back(any_use());
      claims.add(bytes_of(added), added.writes, added.call);
      while (running.size() > 20 + (random() % 40)) {
        const auto ending = running.begin() + static_cast<int>(random() % running.size());
        ending->call->done = true;
        if (random() % 2 == 0) finished.push_back(*ending);  // The others are destroyed.
        running.erase(ending);
      }
      if (step % steps_per_lookup != 0) continue;
      const Use use = any_use();
      std::vector<std::shared_ptr<Completion>> answers;
      for (const Use& each : running) {
        if (each.conflicts_with(use)) answers.push_back(each.call);
      }
      if (answers.empty()) answers.emplace_back();
      ASSERT_EQ(std::ranges::count(answers, claims.find(bytes_of(use), use.writes)), 1) << step;
    }
  }
}

}  // namespace
}  // namespace ringway::engine

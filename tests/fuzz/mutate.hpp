// Seeded mutations, which let the test suite do a little of what `scripts/validate fuzz` does.
#pragma once

#include <array>
#include <random>
#include <string>
#include <string_view>

namespace ringway::test {

/// Changes up to three places. The first byte stays, because it selects the parser.
inline std::string mutated(std::string input, std::mt19937& random) {
  const std::array<std::string_view, 9> words{"-1", "4",  "2147483648", "1e999", "null",
                                              "[]", "{}", "\"",         "\xff"};
  for (auto changes = 1 + (random() % 3); changes > 0; --changes) {
    const std::size_t place = 1 + (random() % input.size());
    const std::string byte(1, static_cast<char>(random()));
    input.replace(place, random() % 3, random() % 2 == 0 ? byte : words[random() % words.size()]);
  }
  return input;
}

}  // namespace ringway::test

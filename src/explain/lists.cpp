#include "explain/lists.hpp"

#include <algorithm>

#include "base/host_list.hpp"
#include "base/text.hpp"

namespace ringway::explain {

std::string name_list(std::vector<std::string> names) {
  constexpr std::size_t kMaxLength = 60;
  std::ranges::sort(names, is_naturally_before);
  return shortened(fold_names(names), kMaxLength);
}

std::string rank_list(const std::vector<int>& ranks) {
  std::vector<std::string> numbers;
  numbers.reserve(ranks.size());
  for (const int rank : ranks) numbers.push_back(std::to_string(rank));
  std::string list = name_list(std::move(numbers));
  std::erase_if(list, [](char letter) { return letter == '[' || letter == ']'; });
  return (ranks.size() == 1 ? "rank " : "ranks ") + list;
}

}  // namespace ringway::explain

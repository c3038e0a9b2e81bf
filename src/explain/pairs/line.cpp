#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "explain/pairs/layouts.hpp"

namespace ringway::explain {
namespace {

using Words = std::vector<std::string>;

constexpr std::size_t kMaxWords = 40;

bool has_digit(std::string_view word) {
  return word.find_first_of("0123456789") != std::string_view::npos;
}

/// The first rate, or time, or word for a failure, or else the last number.
Words::const_iterator find_value(const Words& words) {
  const auto merit = [](const std::string& word) {
    auto amount = parse_amount(word, '.');
    if (!amount) amount = parse_amount(word, ',');
    if (amount && !amount->unit.name.empty()) return amount->unit.is_time ? 3 : 4;
    if (is_failure(word) && !has_digit(word)) return 2;
    return amount || (is_blank(word) && word.size() > 2) ? 1 : 0;
  };
  auto best = words.end();
  int most = 0;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const int own = merit(*word);
    const bool is_bus = own == 4 && word != words.begin() && Heading(word[-1]).has({"bus*"});
    if (own > most || (own == 1 && most == 1) || is_bus) best = word;
    most = std::max(most, own);
  }
  return best;
}

/// Takes the words that name the test, such as "alltoall" and "8 GPUs", out of `words`.
std::string take_test(Words& words) {
  Words test;
  Words rest;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string lower = lower_case(words[at]);
    const bool is_count = lower == "gpus" || lower == "gpu" || lower == "g";
    if (is_count && !rest.empty() && is_amount(rest.back())) {
      test.push_back(rest.back() + " GPUs");
      rest.pop_back();
    } else if (is_count && at + 1 < words.size() && is_amount(words[at + 1])) {
      test.push_back(words[++at] + " GPUs");
    } else {
      (Heading(lower).names_collective() && !has_digit(lower) ? test : rest).push_back(words[at]);
    }
  }
  words = std::move(rest);
  return printable(fmt::to_string(fmt::join(test, " ")));
}

/// Names with digits are hosts before other words are, and the first two that are alike before all.
Words find_hosts(const Words& words) {
  Words numbered;
  Words plain;
  for (const std::string& word : words) {
    for (std::string& name : hosts_in(word)) {
      const Heading heading(name);
      const bool is_filler =
          heading.merit() > 0 || heading.has({"and", "to", "with", "vs", "between", "from", "pair",
                                              "nodes", "hosts", "is", "got", "gives", "at"});
      const bool is_date =
          name.find_first_not_of("0123456789-:TZ") == std::string::npos && name.size() > 4;
      if (is_amount(name) || is_date) continue;
      if (has_digit(name) || !is_filler)
        (has_digit(name) ? numbered : plain).push_back(std::move(name));
    }
  }
  if (numbered.size() == 1 && pair_in(numbered.front()).size() == 2)
    return pair_in(numbered.front());
  if (numbered.size() > 2) {
    const auto like = std::ranges::adjacent_find(numbered, are_alike);
    if (like != numbered.end())
      std::erase_if(numbered,
                    [first = *like](const std::string& it) { return !are_alike(it, first); });
  }
  if (numbered.size() >= 2) return numbered;
  numbered.insert(numbered.end(), plain.begin(), plain.end());
  return numbered.size() == 1 ? pair_in(numbered.front()) : numbered;
}

}  // namespace

PairEntry read_typed_line(const tables::CsvRecord& words) {
  PairEntry entry{words.line, {}};
  if (words.cells.size() > kMaxWords) return entry;
  Words rest = words.cells;
  entry.test = take_test(rest);
  const auto value = find_value(rest);
  if (value == rest.end()) {
    entry.fault = "it has no number";
    return entry;
  }
  entry.value = *value;
  // What follows the value is a remark, unless the value comes first.
  entry.hosts = find_hosts(Words(rest.cbegin(), value));
  if (entry.hosts.empty()) entry.hosts = find_hosts(Words(value + 1, rest.cend()));
  if (value != rest.begin() && !has_digit(value[-1])) entry.unit = Heading(value[-1]).unit();
  return entry;
}

}  // namespace ringway::explain

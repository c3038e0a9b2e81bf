#include "base/host_list.hpp"

#include <climits>
#include <cstring>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace ringway {
namespace {

constexpr std::size_t kMaxNameLength = 255;
/// A number of this many digits, and its successor, fit in an `int`.
constexpr std::size_t kMaxDigits = 9;
constexpr std::string_view kSeparators = ",; \t\r\n";

void check_count(std::size_t count) {
  if (count > kMaxHosts) throw_invalid("a host list has more than {} names", kMaxHosts);
}

/// Expands the text between two brackets, such as "07-09,12". Leading zeros are kept.
std::vector<std::string> expand_ranges(std::string_view ranges) {
  std::vector<std::string> numbers;
  for (const std::string& range : split(ranges, ",;")) {
    const std::size_t dash = range.find('-');
    const std::string_view low = trimmed(std::string_view(range).substr(0, dash));
    const int first = parse_integer("the number", low, 0, INT_MAX - 1);
    const int last =
        dash == std::string::npos
            ? first
            : parse_integer("the end of the range", range.substr(dash + 1), first, INT_MAX - 1);
    check_count(numbers.size() + (last - first + 1));
    for (int number = first; number <= last; ++number) {
      numbers.push_back(fmt::format("{:0{}}", number, std::min(low.size(), kMaxNameLength)));
    }
  }
  if (numbers.empty()) throw_invalid("a host list has empty brackets");
  return numbers;
}

std::vector<std::string> expand_pattern(std::string_view pattern) {
  std::vector<std::string> names{""};
  for (std::string_view rest = pattern; !rest.empty();) {
    const bool is_range = rest.front() == '[';
    const std::size_t end = rest.find_first_of("[]", is_range ? 1 : 0);
    if (rest.front() == ']' || (is_range && (end == std::string_view::npos || rest[end] == '['))) {
      throw_invalid("the brackets of '{}' do not match", printable(pattern));
    }
    const std::vector<std::string> parts = is_range ? expand_ranges(rest.substr(1, end - 1))
                                                    : std::vector{std::string(rest.substr(0, end))};
    rest.remove_prefix(std::min(is_range ? end + 1 : end, rest.size()));
    check_count(names.size() * parts.size());
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const std::string& part : parts) {
        if (longer.emplace_back(name + part).size() > kMaxNameLength) {
          throw_invalid("the name '{}...' is longer than {} characters", printable(pattern),
                        kMaxNameLength);
        }
      }
    }
    names = std::move(longer);
  }
  return names;
}

/// A name, split before its trailing digits.
struct NumberedName {
  std::string_view stem;
  std::string_view digits;

  explicit NumberedName(std::string_view name)
      : stem(name.substr(0, name.find_last_not_of("0123456789") + 1)),
        digits(name.substr(stem.size())) {}
  [[nodiscard]] bool is_foldable() const { return !digits.empty() && digits.size() <= kMaxDigits; }
};

}  // namespace

std::vector<std::string> expand_names(std::string_view list) {
  std::vector<std::string> names;
  bool in_brackets = false;
  for (std::size_t start = 0, end = 0; end <= list.size(); ++end) {
    if (end < list.size()) {
      in_brackets = list[end] == '[' || (in_brackets && list[end] != ']');
      if (in_brackets || kSeparators.find(list[end]) == std::string_view::npos) continue;
    }
    if (end > start) {
      std::ranges::move(expand_pattern(list.substr(start, end - start)), std::back_inserter(names));
    }
    check_count(names.size());
    start = end + 1;
  }
  return names;
}

std::string fold_names(std::span<const std::string> names) {
  std::string list;
  for (std::size_t next = 0; next < names.size();) {
    const std::size_t start = next;
    const NumberedName head(names[start]);
    const auto continues = [&] {
      return next < names.size() && NumberedName(names[next]).is_foldable() &&
             NumberedName(names[next]).stem == head.stem;
    };
    std::string ranges;
    while (head.is_foldable() && continues()) {
      const std::string low(NumberedName(names[next]).digits);
      std::string high;
      int number = std::stoi(low);
      for (++next; continues(); ++next) {
        const std::string successor = fmt::format("{:0{}}", ++number, low.size());
        if (NumberedName(names[next]).digits != successor) break;
        high = fmt::format("-{}", successor);
      }
      ranges += fmt::format("{}{}{}", ranges.empty() ? "" : ",", low, high);
    }
    next = std::max(next, start + 1);
    list += start == 0 ? "" : ",";
    list += next == start + 1 ? names[start] : fmt::format("{}[{}]", head.stem, ranges);
  }
  return list;
}

bool is_naturally_before(std::string_view left, std::string_view right) {
  return strverscmp(std::string(left).c_str(), std::string(right).c_str()) < 0;
}

}  // namespace ringway

#include "explain/hangs/document.hpp"

#include <charconv>

#include "base/errors.hpp"

namespace ringway::explain::hangs {
namespace {

// A dump of 100,000 calls with 50 frames each stays within these limits.
constexpr std::size_t kMaxContainers = 8'000'000;
constexpr std::size_t kMaxValues = 50'000'000;
/// Reading a real dump visits fewer than 5 items for each of its bytes.
constexpr std::size_t kMaxVisitsPerByte = 32;
constexpr std::size_t kLettersPerVisit = 16;

}  // namespace

void Document::begin(std::size_t bytes) { visits_left_ += kMaxVisitsPerByte * bytes; }

Container* Document::new_container(bool is_dictionary) {
  if (containers_.size() == kMaxContainers)
    throw_invalid("the file has more than {} lists and dictionaries", kMaxContainers);
  return &containers_.emplace_back(Container{is_dictionary, std::pmr::vector<Value>(&memory_)});
}

void Document::count_value() {
  if (++values_ > kMaxValues) throw_invalid("the file has more than {} values", kMaxValues);
}

void Document::charge(std::size_t items) {
  if (items > visits_left_) {
    throw_invalid("the file refers to its own parts so often that it expands more than {} times",
                  kMaxVisitsPerByte);
  }
  visits_left_ -= items;
}

std::span<const Value> Document::items(const Value& value, bool is_dictionary) {
  Container* const* const container = std::get_if<Container*>(&value);
  if (container == nullptr || (*container)->is_dictionary != is_dictionary) return {};
  charge((*container)->items.size());
  return (*container)->items;
}

Value Document::member(const Value& dictionary, std::string_view key) {
  Value found;
  for_each(dictionary, [&](std::string_view name, const Value& value) {
    if (name == key) found = value;
  });
  return found;
}

std::string_view Document::text(const Value& value) {
  const auto* const text = std::get_if<std::string_view>(&value);
  if (text == nullptr) return {};
  charge(text->size() / kLettersPerVisit);
  return *text;
}

std::optional<std::int64_t> Document::integer(const Value& value) {
  if (const auto* const number = std::get_if<std::int64_t>(&value)) return *number;
  const std::string_view digits = text(value);
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  return error == std::errc{} && end == digits.end() ? std::optional(number) : std::nullopt;
}

}  // namespace ringway::explain::hangs

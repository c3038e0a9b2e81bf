// HTML as a type of its own, so that text cannot become markup by an oversight.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <fmt/core.h>

namespace ringway::report::page {

struct Markup {
  std::string html{};

  Markup& operator+=(const Markup& more) {
    html += more.html;
    return *this;
  }
};

/// Fit for an element or a quoted attribute. Control characters and bytes that are no UTF-8 become
/// U+FFFD.
std::string escaped(std::string_view text);

template <class Value>
auto inserted(const Value& value) {
  if constexpr (std::is_same_v<Value, Markup>) {
    return std::string_view(value.html);
  } else if constexpr (std::is_arithmetic_v<Value>) {
    return value;
  } else {
    return escaped(value);
  }
}

/// As `fmt::format`, but it escapes every value that is no number and no `Markup`.
template <class... Values>
Markup markup(fmt::format_string<decltype(inserted(std::declval<const Values&>()))...> pattern,
              const Values&... values) {
  return {fmt::format(pattern, inserted(values)...)};
}

}  // namespace ringway::report::page

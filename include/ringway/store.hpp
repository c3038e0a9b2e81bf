#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace ringway {

/// A program's own key-value store, through which ranks find each other. Keys and values are short
/// text. Jobs that start at the same time need separate stores, or prefixes.
struct Store {
  /// Replaces any earlier value.
  std::function<void(std::string_view key, std::string_view value)> set;
  /// Gives nothing if the key is not there yet, and is then called again.
  std::function<std::optional<std::string>(std::string_view key)> get;
};

}  // namespace ringway

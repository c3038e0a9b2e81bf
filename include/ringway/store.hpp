// This header lets a job start through a key-value store that the program already has.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace ringway {

/// Ranks can find each other through a program's own key-value store. Keys and values are short
/// text. Jobs that start at the same time need separate stores, or prefixes.
struct Store {
  /// Stores a value, and replaces any earlier value of the key.
  std::function<void(std::string_view key, std::string_view value)> set;
  /// Returns the value, or nothing if the key is not there yet. Ringway then asks again.
  std::function<std::optional<std::string>(std::string_view key)> get;
};

}  // namespace ringway

// A TOML table whose values are read as Ringway's quantities, with errors that give the line.
#pragma once

#include <toml++/toml.h>

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fabric/readers.hpp"

namespace ringway::fabric {

/// Throws for what is no TOML.
toml::table parse_toml(std::string_view text);

class Table {
 public:
  using Keys = std::initializer_list<std::string_view>;

  /// Refuses other keys, whatever their letter case. `name` is such as "[[hosts]]".
  Table(const toml::table& table, std::string_view name, Keys keys);

  [[nodiscard]] int line() const { return static_cast<int>(table_->source().begin.line); }
  /// The table's own if the key is missing.
  [[nodiscard]] int line(std::string_view key) const;
  [[nodiscard]] bool has(std::string_view key) const { return find(key) != nullptr; }
  /// Throws if the key is missing.
  void require(std::string_view key) const;

  /// Calls `parse(key, text)` with the value as text; the items of a list are joined by commas.
  template <class Parse>
  [[nodiscard]] auto read(std::string_view key, const Parse& parse) const
      -> std::optional<decltype(parse(key, std::string{}))> {
    const toml::node* const value = find(key);
    if (value == nullptr) return std::nullopt;
    return on_line(line(key), [&] { return parse(key, text_of(*value)); });
  }
  [[nodiscard]] std::optional<std::string> text(std::string_view key) const;
  [[nodiscard]] std::optional<int> integer(std::string_view key, int lowest, int highest) const;
  [[nodiscard]] std::optional<double> seconds(std::string_view key) const;
  /// Empty if the key is missing.
  [[nodiscard]] std::vector<std::string> names(std::string_view key) const;
  /// The items of a list, unexpanded.
  [[nodiscard]] std::vector<std::string> items(std::string_view key) const;
  /// Written as [key] or as [[key]].
  [[nodiscard]] std::vector<Table> tables(std::string_view key, Keys keys) const;

 private:
  static std::string text_of(const toml::node& value);
  [[nodiscard]] const toml::node* find(std::string_view key) const;

  const toml::table* table_;
  std::string name_;
};

}  // namespace ringway::fabric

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

/// Throws if the text is not valid TOML. The error quotes the line.
toml::table parse_toml(std::string_view text);

/// Keys are matched by `same_word`. The functions that read a value return nothing if its key is
/// missing.
class TomlTable {
 public:
  using Keys = std::initializer_list<std::string_view>;

  /// Throws if the table has a key that is not in `keys`, or has a key twice. Errors call the table
  /// `name`, such as "[[hosts]]".
  TomlTable(const toml::table& table, std::string_view name, Keys keys);

  [[nodiscard]] int line() const { return static_cast<int>(table_->source().begin.line); }
  /// Returns the line of the key, or the line of the table if the key is missing.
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
  /// Returns the expansion of a Slurm host list.
  [[nodiscard]] std::vector<std::string> names(std::string_view key) const;
  /// Returns the items of a TOML list without expanding them. Any other value is read as by
  /// `names`.
  [[nodiscard]] std::vector<std::string> items(std::string_view key) const;
  /// Returns the tables that are written as [key] or as [[key]].
  [[nodiscard]] std::vector<TomlTable> tables(std::string_view key, Keys keys) const;

 private:
  static std::string text_of(const toml::node& value);
  [[nodiscard]] const toml::node* find(std::string_view key) const;

  const toml::table* table_;
  std::string name_;
};

}  // namespace ringway::fabric

// Plain data that was read from a pickle or from JSON: integers, strings, lists and dictionaries.
//
// A pickle is a program for a small stack machine. `parse_pickle` knows only the instructions that
// build plain data, so nothing in a file is ever run. A back-reference shares its target and copies
// nothing. A short file could still refer to one long list many times, so a document also counts
// the items that its reader visits, and throws if they are out of proportion to the file.
#pragma once

#include <cstdint>
#include <deque>
#include <memory_resource>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace ringway::explain::hangs {

struct Container;
/// True and false are 1 and 0. None, null and fractions are all empty.
using Value = std::variant<std::monostate, std::int64_t, std::string_view, Container*>;

struct Container {
  bool is_dictionary = false;
  std::pmr::vector<Value> items;  ///< In a dictionary, keys and values alternate.
};

/// A function that is given a value of the wrong kind treats it as empty.
class Document {
 public:
  Document() = default;
  /// The document fills `memory` first. Many files can reuse it in turn, which saves page faults.
  explicit Document(std::span<std::byte> memory) : memory_(memory.data(), memory.size()) {}

  /// These two return nothing if the input ends too soon, and throw if it is damaged. The strings
  /// of a pickle point into `bytes`. JSON may hold several values, one after another.
  std::optional<Value> parse_pickle(std::string_view bytes);
  std::optional<std::vector<Value>> parse_json(std::string_view text);

  std::span<const Value> list(const Value& value) { return items(value, false); }
  /// Calls `visit(key, value)` for each entry of a dictionary.
  template <class Visit>
  void for_each(const Value& dictionary, const Visit& visit) {
    const std::span<const Value> both = items(dictionary, true);
    for (std::size_t at = 0; at + 1 < both.size(); at += 2) visit(text(both[at]), both[at + 1]);
  }
  Value member(const Value& dictionary, std::string_view key);
  std::string_view text(const Value& value);
  /// Also reads a number that is written as a string.
  std::optional<std::int64_t> integer(const Value& value);

  // The parsers call these two, which throw past the limits of a file.
  Container* new_container(bool is_dictionary);
  void count_value();

 private:
  void begin(std::size_t bytes);
  void charge(std::size_t items);
  std::span<const Value> items(const Value& value, bool is_dictionary);

  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::deque<Container> containers_{&memory_};
  std::string json_;  // The strings of JSON point into this copy, in which they are unescaped.
  std::size_t values_ = 0;
  std::size_t visits_left_ = 0;
};

}  // namespace ringway::explain::hangs

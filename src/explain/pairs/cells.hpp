// What one cell or word in a table of node pairs can mean.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ringway::explain {

struct Unit {
  std::string name{};  ///< Empty if none is given.
  double scale = 1;    ///< In bytes a second, or seconds.
  bool is_time = false;
};

struct Amount {
  double value;
  Unit unit{};
};

std::optional<Unit> parse_unit(std::string_view word);
/// A number, and perhaps a unit.
std::optional<Amount> parse_amount(std::string_view cell, char decimal_mark);
/// With either mark.
bool is_amount(std::string_view cell);
/// Such as "FAILED" or "timeout".
bool is_failure(std::string_view cell);
/// Such as "", "-" or "n/a".
bool is_blank(std::string_view cell);

bool is_host(std::string_view cell);
/// The hosts in "a,b", "a <-> b" or "n[1-2]", or the one host; none if it is something else.
std::vector<std::string> hosts_in(std::string_view cell);
/// The same, and "a-b" is two.
std::vector<std::string> pair_in(std::string_view cell);
/// Whether they differ only in their numbers.
bool are_alike(std::string_view left, std::string_view right);

/// The words of a header or a title.
class Heading {
 public:
  explicit Heading(std::string_view text = "");

  [[nodiscard]] const std::string& text() const { return text_; }
  /// Whether it has one of the words. One that ends in '*' may go on.
  [[nodiscard]] bool has(std::initializer_list<std::string_view> words) const;
  [[nodiscard]] const Unit& unit() const { return unit_; }
  /// How well a column of that name tells a pair's speed. 0 says nothing, and less rules it out.
  [[nodiscard]] int merit() const;
  [[nodiscard]] bool names_hosts() const;
  /// Whether results that differ in it cannot be compared, as with the GPU count.
  [[nodiscard]] bool names_setting() const;
  [[nodiscard]] bool names_collective() const;
  /// Such as a run's number, a date or a remark.
  [[nodiscard]] bool names_aside() const;

 private:
  std::string text_;
  std::vector<std::string> words_;
  Unit unit_;
};

}  // namespace ringway::explain

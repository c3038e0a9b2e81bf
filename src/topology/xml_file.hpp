// XML whose faults are told by line.
#pragma once

#include <cstdint>
#include <optional>
#include <pugixml.hpp>
#include <string>
#include <string_view>

namespace ringway::topology {

class XmlFile {
 public:
  static constexpr int kDeepestNesting = 64;

  /// `text` must outlive this. Text around the one root element is ignored.
  explicit XmlFile(std::string_view text);

  [[nodiscard]] pugi::xml_node root() const { return document_.document_element(); }

  /// Throws "line N: <element> <fault>".
  [[noreturn]] void refuse(pugi::xml_node element, std::string_view fault) const;

  // An attribute that is empty counts as absent; one that is malformed is refused.

  [[nodiscard]] std::optional<int> integer(pugi::xml_node element, const char* name) const;
  [[nodiscard]] std::optional<std::uint64_t> hex(pugi::xml_node element, const char* name) const;
  [[nodiscard]] std::optional<double> real(pugi::xml_node element, const char* name) const;
  /// Refuses one that is absent, or not from `lowest` to `highest`.
  [[nodiscard]] int integer_within(pugi::xml_node element, const char* name, int lowest,
                                   int highest) const;
  [[nodiscard]] std::string_view required(pugi::xml_node element, const char* name) const;

 private:
  [[nodiscard]] std::size_t line_at(std::ptrdiff_t offset) const;
  void check_nesting(pugi::xml_node element, int depth) const;
  template <class Number, class... Base>
  std::optional<Number> number(pugi::xml_node element, const char* name, std::string_view kind,
                               Base... base) const;

  std::string_view text_;
  pugi::xml_document document_;
};

/// Without the blanks around it; empty if absent.
std::string_view attribute(pugi::xml_node element, const char* name);

inline bool is_named(pugi::xml_node element, std::string_view name) {
  return element.name() == name;
}

/// Indented by blanks and without a declaration, as NCCL's reader needs it.
std::string to_text(const pugi::xml_document& document);

}  // namespace ringway::topology

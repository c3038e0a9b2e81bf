// An XML parser whose error messages give the line of the element at fault.
#pragma once

#include <cstdint>
#include <optional>
#include <pugixml.hpp>
#include <string>
#include <string_view>

namespace ringway::topology {

class XmlFile {
 public:
  static constexpr int kMaxNesting = 64;

  /// `text` must outlive the object. Text before and after the root element is ignored.
  explicit XmlFile(std::string_view text);

  [[nodiscard]] pugi::xml_node root() const { return document_.document_element(); }

  /// Throws "line N: <element> <problem>".
  [[noreturn]] void refuse(pugi::xml_node element, std::string_view problem) const;

  // An empty attribute counts as absent. A malformed attribute throws.

  [[nodiscard]] std::optional<int> integer(pugi::xml_node element, const char* name) const;
  [[nodiscard]] std::optional<std::uint64_t> hex(pugi::xml_node element, const char* name) const;
  [[nodiscard]] std::optional<double> real(pugi::xml_node element, const char* name) const;
  /// Throws if the attribute is absent or out of range.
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

/// Returns the value without surrounding blanks, or an empty string if the attribute is absent.
std::string_view attribute(pugi::xml_node element, const char* name);

inline bool is_named(pugi::xml_node element, std::string_view name) {
  return element.name() == name;
}

/// Writes the document for NCCL's parser, which accepts no tabs and no XML declaration.
std::string to_text(const pugi::xml_document& document);

}  // namespace ringway::topology

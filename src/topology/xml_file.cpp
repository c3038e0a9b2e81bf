#include "topology/xml_file.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace ringway::topology {

XmlFile::XmlFile(std::string_view text) : text_(text) {
  const pugi::xml_parse_result result = document_.load_buffer(text.data(), text.size());
  if (!result) {
    const bool is_truncated =
        trimmed(text.substr(std::min<std::size_t>(result.offset + 1, text.size()))).empty();
    throw_invalid("line {}: the XML {} ({})", line_at(result.offset),
                  is_truncated ? "is truncated" : "is malformed", result.description());
  }
  if (const pugi::xml_node second = root().next_sibling()) {
    refuse(second, fmt::format("follows the end of <{}>; the file must describe only one machine",
                               root().name()));
  }
  check_nesting(root(), 1);
}

void XmlFile::refuse(pugi::xml_node element, std::string_view problem) const {
  throw_invalid("line {}: <{}> {}", line_at(element.offset_debug()), printable(element.name()),
                problem);
}

std::optional<int> XmlFile::integer(pugi::xml_node element, const char* name) const {
  return number<int>(element, name, "a whole number", 10);
}

std::optional<std::uint64_t> XmlFile::hex(pugi::xml_node element, const char* name) const {
  return number<std::uint64_t>(element, name, "a hexadecimal number", 16);
}

std::optional<double> XmlFile::real(pugi::xml_node element, const char* name) const {
  return number<double>(element, name, "a number");
}

int XmlFile::integer_within(pugi::xml_node element, const char* name, int lowest,
                            int highest) const {
  const std::optional<int> value = integer(element, name);
  if (!value) refuse(element, fmt::format("has no {}", name));
  if (*value < lowest || *value > highest) {
    refuse(element, fmt::format("has {} {}, but the value must be from {} to {}", name, *value,
                                lowest, highest));
  }
  return *value;
}

std::string_view XmlFile::required(pugi::xml_node element, const char* name) const {
  const std::string_view text = attribute(element, name);
  if (text.empty()) refuse(element, fmt::format("has no {}", name));
  return text;
}

std::size_t XmlFile::line_at(std::ptrdiff_t offset) const {
  return 1 + std::ranges::count(text_.substr(0, offset), '\n');
}

void XmlFile::check_nesting(pugi::xml_node element, int depth) const {
  if (depth > kMaxNesting) {
    refuse(element, fmt::format("is nested deeper than the limit of {}", kMaxNesting));
  }
  for (const pugi::xml_node child : element) check_nesting(child, depth + 1);
}

template <class Number, class... Base>
std::optional<Number> XmlFile::number(pugi::xml_node element, const char* name,
                                      std::string_view kind, Base... base) const {
  const std::string_view text = attribute(element, name);
  if (text.empty()) return std::nullopt;
  const bool is_hex = sizeof...(base) > 0 && (text.starts_with("0x") || text.starts_with("0X"));
  const std::string_view digits = text.substr(is_hex ? 2 : 0);
  Number value{};
  const auto [rest, failure] =
      std::from_chars(digits.begin(), digits.end(), value, (is_hex ? 16 : base)...);
  if (failure != std::errc{} || rest != digits.end() ||
      !std::isfinite(static_cast<double>(value))) {
    refuse(element, fmt::format("has {}=\"{}\", which is not {}", name, printable(text), kind));
  }
  return value;
}

std::string_view attribute(pugi::xml_node element, const char* name) {
  return trimmed(element.attribute(name).value());
}

std::string to_text(const pugi::xml_document& document) {
  std::ostringstream text;
  document.save(text, "  ", pugi::format_indent | pugi::format_no_declaration);
  // NCCL's parser mistakes a blank before "/>" for the start of an attribute.
  std::string tight = text.str();
  for (std::size_t at = 0; (at = tight.find(" />", at)) != std::string::npos;) tight.erase(at, 1);
  return tight;
}

}  // namespace ringway::topology

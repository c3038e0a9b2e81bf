#include "report/html/markup.hpp"

#include <array>
#include <bit>

namespace ringway::report::html {
namespace {

/// Returns the length in bytes of the first character, or 0 if it is invalid UTF-8 or a control
/// character.
std::size_t printable_bytes(std::string_view text) {
  static constexpr std::array<char32_t, 5> kLowest{0, 0, 0xA0, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text.front());
  const std::size_t bytes = std::countl_one(lead);
  if (bytes == 0) return (lead >= ' ' && lead <= '~') || lead == '\n' || lead == '\t' ? 1 : 0;
  if (bytes == 1 || bytes >= kLowest.size() || bytes > text.size()) return 0;
  char32_t code = lead & (0x7FU >> bytes);
  for (const unsigned char next : text.substr(1, bytes - 1)) {
    if (std::countl_one(next) != 1) return 0;
    code = (code << 6U) | (next & 0x3FU);
  }
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code >= kLowest.at(bytes) && code <= 0x10FFFF && !is_surrogate ? bytes : 0;
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string html;
  while (!text.empty()) {
    const std::size_t bytes = printable_bytes(text);
    if (bytes == 0) {
      html += "\uFFFD";
    } else if (std::string_view("&<>\"'").find(text.front()) != std::string_view::npos) {
      html += fmt::format("&#{};", static_cast<int>(text.front()));
    } else {
      html += text.substr(0, bytes);
    }
    text.remove_prefix(bytes == 0 ? 1 : bytes);
  }
  return html;
}

}  // namespace ringway::report::html

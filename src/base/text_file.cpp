#include "base/text_file.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "base/units.hpp"

namespace ringway {

std::string read_bytes(const std::string& path, std::size_t max_bytes) {
  std::ifstream file(path == "-" ? "/dev/stdin" : path, std::ios::binary);
  std::string text;
  for (std::array<char, 64 * kKiB> buffer{}; file;) {
    file.read(buffer.data(), buffer.size());
    text.append(buffer.data(), file.gcount());
    if (text.size() > max_bytes)
      throw_invalid("the file is over the limit of {}", format_bytes(max_bytes));
  }
  if (!file.eof())
    throw_invalid("cannot read the file: {}", std::generic_category().message(errno));
  return text;
}

std::string as_text(std::string bytes) {
  std::string text = std::move(bytes);
  if (text.find('\0') != std::string::npos)
    throw_invalid("the file is not UTF-8 text; save it as UTF-8");
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  // Some programs end lines with a carriage return alone.
  if (text.find('\n') == std::string::npos && text.find('\r') != std::string::npos)
    std::ranges::replace(text, '\r', '\n');
  return text;
}

}  // namespace ringway

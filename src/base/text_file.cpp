#include "base/text_file.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "base/units.hpp"

namespace ringway {

std::string read_text(const std::string& path, std::size_t most_bytes) {
  std::ifstream file(path == "-" ? "/dev/stdin" : path, std::ios::binary);
  std::string text;
  for (std::array<char, 64 * kKiB> block{}; file;) {
    file.read(block.data(), block.size());
    text.append(block.data(), file.gcount());
    if (text.size() > most_bytes)
      throw_invalid("it is over the limit of {}", format_bytes(most_bytes));
  }
  if (!file.eof()) throw_invalid("cannot read it: {}", std::generic_category().message(errno));
  if (text.find('\0') != std::string::npos) throw_invalid("it is not UTF-8 text; save it as that");
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  return text;
}

}  // namespace ringway

// This header defines what a reader is given, and how it reports a line that it cannot read.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace ringway::explain {

struct InputFile {
  std::string name;       ///< The path in printable form, or "standard input".
  std::string_view text;  ///< The whole content. It is valid only while the reader runs.
};

/// A line that looks like a result, but could not be read as one.
struct UnreadLine {
  std::string input;  ///< The name of the file.
  std::size_t line;   ///< The first line has the number 1.
  std::string text;
  std::string reason;
};

}  // namespace ringway::explain

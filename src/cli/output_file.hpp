// Checks and writes the files that a command's flags name as outputs.
#pragma once

#include <string>
#include <string_view>

namespace ringway::cli {

/// Throws if `path` is the file `input` or cannot be written. Commands call it before their long
/// work.
void check_output(const std::string& path, const std::string& input);

/// Returns true if writing to one path would replace what was written to the other.
bool is_same_output(const std::string& first, const std::string& second);

/// Replaces the file atomically: afterwards it holds either all of `text` or its old contents. If
/// `path` is a pipe, a device or standard output, `text` is appended instead.
void write_output(const std::string& path, std::string_view text);

}  // namespace ringway::cli

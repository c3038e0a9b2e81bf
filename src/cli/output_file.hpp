#pragma once

#include <string>
#include <string_view>

namespace ringway::cli {

/// Refuses, before a long run, a path that is the `input` or that cannot be written.
void check_output(const std::string& path, const std::string& input);

/// Whether writing the one would replace the other.
bool is_same_output(const std::string& first, const std::string& second);

/// Afterwards the file has either all of `text` or what it had before.
void write_output(const std::string& path, std::string_view text);

}  // namespace ringway::cli

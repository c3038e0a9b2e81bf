// Sentences for a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ringway::report {

/// Broken into lines of at most 100 columns. `lead` starts the first, and as many blanks the
/// others.
std::string wrapped(std::string_view text, std::string_view lead = "");

/// A heading and a list, after an empty line; nothing if there are no items.
std::string section(std::string_view heading, const std::vector<std::string>& items);

/// Such as "1 ring" or "2 rings".
std::string counted(std::size_t count, std::string_view noun);

using Rows = std::vector<std::vector<std::string>>;
/// `alignments` has a '<' or a '>' for each column.
std::string columns(const Rows& rows, std::string_view alignments);

/// To four digits, such as "1.75 GiB".
std::string format_amount(double bytes);

/// Such as "67%".
std::string percent(double share);

/// 0 if it takes no time.
inline double gigabytes_a_second(double bytes, double seconds) {
  return seconds > 0 ? bytes / seconds / 1e9 : 0;
}

/// To three decimals, without the noise that a float has beyond them.
double rounded(double value);

}  // namespace ringway::report

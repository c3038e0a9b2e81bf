// What every kind of input leads to.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace ringway::explain {

/// From the best to the worst.
enum class Verdict { healthy, unknown, slow };

/// A measurement is slow below this share of what is expected.
inline constexpr double kSlowShare = 0.75;

/// A possible cause. Any text but the first three may be empty.
struct Suspect {
  std::string cause;  ///< A name for programs, such as "sockets".
  std::string title;
  std::string evidence;
  std::string quote{};    ///< A line of the input.
  std::string confirm{};  ///< A command, and what it would show.
  std::string change{};
  std::optional<double> gain{};  ///< How many times as fast after the change.
  bool is_proven = false;
};

/// A line that looks like a result, and could not be read as one.
struct Unread {
  std::string input;
  std::size_t line;  ///< From 1.
  std::string text;
  std::string reason;
};

}  // namespace ringway::explain

#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

namespace ringway {

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;
inline constexpr std::size_t kGiB = 1024 * kMiB;
inline constexpr std::size_t kCacheLine = 64;

using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using Deadline = Clock::time_point;

constexpr std::size_t divide_up(std::size_t value, std::size_t divisor) {
  return (value + divisor - 1) / divisor;
}
constexpr std::size_t round_up(std::size_t value, std::size_t multiple) {
  return divide_up(value, multiple) * multiple;
}

/// Of one direction of a link.
class Rate {
 public:
  static constexpr Rate of_bits(double per_second) { return Rate(per_second / 8); }
  static constexpr Rate of_bytes(double per_second) { return Rate(per_second); }

  [[nodiscard]] constexpr double bits_per_second() const { return 8 * bytes_per_second_; }
  [[nodiscard]] constexpr double bytes_per_second() const { return bytes_per_second_; }

 private:
  explicit constexpr Rate(double bytes_per_second) : bytes_per_second_(bytes_per_second) {}
  double bytes_per_second_;
};

// In each parser `what` names the flag or variable, for the error.

/// "8", "64K", "1.5GiB" or "2MB". K and KiB are 1024, as in nccl-tests; KB is 1000.
std::size_t parse_bytes(std::string_view what, std::string_view text);
/// "2s", "500ms", "10min" and so on, from 1 ns to a year. A bare number is seconds.
Duration parse_duration(std::string_view what, std::string_view text);
/// A duration in seconds, which may be zero. A bare number from 1 up is refused: it is seldom meant
/// as seconds.
double parse_delay(std::string_view what, std::string_view text);
/// "0.95" or "95%": more than nothing, and at most all.
double parse_share(std::string_view what, std::string_view text);
/// "2" or "3:2".
double parse_ratio(std::string_view what, std::string_view text);
/// "400Gbit/s", "400Gbps", "50GB/s" or "12GiB/s". One that could be bits or bytes is refused.
Rate parse_rate(std::string_view what, std::string_view text);
int parse_integer(std::string_view what, std::string_view text, int lowest, int highest);

std::string format_bytes(std::size_t bytes);
std::string format_duration(Duration duration);
/// To four digits, in the unit that suits it.
std::string format_seconds(double seconds);
/// In bits.
std::string format_rate(Rate rate);

}  // namespace ringway

// Sizes, times and rates: their types, how users write them, and how Ringway prints them.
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

/// A data rate in one direction. Every access says whether it means bits or bytes.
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

// Each parser throws if `text` is invalid. The error calls the flag or variable `what`.

/// Accepts "8", "64K", "1.5GiB" or "2MB". K and KiB are 1024, as in nccl-tests; KB is 1000.
std::size_t parse_bytes(std::string_view what, std::string_view text);
/// Accepts "2s", "500ms", "10min" and so on, from 1 ns to a year. A bare number is seconds.
Duration parse_duration(std::string_view what, std::string_view text);
/// Returns a time in seconds, from zero to a day. A bare number of 1 or more is refused, because
/// such a latency is seldom meant as seconds.
double parse_delay(std::string_view what, std::string_view text);
/// Accepts "0.95" or "95%". The result is from 10^-6 to 1.
double parse_fraction(std::string_view what, std::string_view text);
/// Accepts "2" or "3:2".
double parse_ratio(std::string_view what, std::string_view text);
/// Accepts "400Gbit/s", "400Gbps", "50GB/s" or "12GiB/s". A rate that could mean either bits or
/// bytes is refused.
Rate parse_rate(std::string_view what, std::string_view text);
int parse_integer(std::string_view what, std::string_view text, int lowest, int highest);

std::string format_bytes(std::size_t bytes);
std::string format_duration(Duration duration);
/// Prints four significant digits, in the unit from "s" to "ns" that suits the value.
std::string format_seconds(double seconds);
/// Prints bits per second, such as "400 Gbit/s".
std::string format_rate(Rate rate);

}  // namespace ringway

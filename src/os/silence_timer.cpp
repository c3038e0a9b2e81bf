#include "os/silence_timer.hpp"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <utility>

#include "os/socket.hpp"

namespace ringway::os {
namespace {

using namespace std::chrono_literals;

/// One or two lost packets are normal, however short the timeout is.
constexpr int kMinUnanswered = 3;
/// The last try gets this long for its answer, in addition to two round trips.
constexpr Duration kAnswerTime = 150ms;
constexpr Duration kLongestProbeInterval = 60s;
constexpr Duration kDefaultLongestBackoff = 120s;
/// This is the most that Linux allows, both for probes and for SYN packets.
constexpr int kMostTries = 127;
/// This is TCP_RTO_MAX_MS, which Linux has had since version 6.15.
constexpr int kLongestBackoffOption = 44;

void set_tries(const FileDescriptor& socket, Duration probe_interval, Duration longest_backoff) {
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, static_cast<int>(probe_interval / 1s));
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, static_cast<int>(probe_interval / 1s));
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, kMostTries);
  set_option(socket, IPPROTO_TCP, TCP_SYNCNT, kMostTries);
  // An older kernel doubles its backoff further, so that a silent host is noticed later.
  const int milliseconds = static_cast<int>(longest_backoff / 1ms);
  setsockopt(socket.get(), IPPROTO_TCP, kLongestBackoffOption, &milliseconds, sizeof milliseconds);
}

}  // namespace

SilenceTimer::SilenceTimer(const FileDescriptor& socket, Duration timeout)
    : socket_(socket.get()), timeout_(timeout) {
  set_tries(socket, std::clamp<Duration>(timeout / 8, 1s, kLongestProbeInterval),
            std::clamp<Duration>(timeout / 4, 1s, kDefaultLongestBackoff));
  unanswered_ = 1;  // If nothing has arrived yet, the SYN packet is the first try.
}

bool SilenceTimer::has_expired() {
  const Deadline now = Clock::now();
  if (socket_ < 0 || now - last_check_ < kInterval / 2) return false;
  const Deadline previous_check = std::exchange(last_check_, now);
  tcp_info info{};
  socklen_t length = sizeof info;
  getsockopt(socket_, IPPROTO_TCP, TCP_INFO, &info, &length);
  const int tries = info.tcpi_retransmits + info.tcpi_probes;
  const int new_tries = tries - std::exchange(tries_, tries);
  if (std::exchange(packets_received_, info.tcpi_segs_in) != info.tcpi_segs_in) {
    unanswered_ = 0;
    expiry_.reset();
  } else if (new_tries > 0 && !expiry_) {
    if (unanswered_ == 0) first_unanswered_ = now;
    unanswered_ += new_tries;
    if (unanswered_ >= kMinUnanswered && previous_check - first_unanswered_ >= timeout_) {
      expiry_ = now + kAnswerTime + (2 * std::chrono::microseconds{info.tcpi_rtt});
    }
  }
  return expiry_ && now >= *expiry_;
}

void keep_alive(const FileDescriptor& socket) {
  set_tries(socket, kLongestProbeInterval, kDefaultLongestBackoff);
}

}  // namespace ringway::os

// How fast messages crossed the network.
//
// A trace says when a message was posted, and by when it had arrived. So the bytes that have passed
// a host's link at any time lie between two known sums. That gives a rate which the link has surely
// reached, and the most that it can have carried while a receiver waited for a posted message.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "explain/traces/timeline.hpp"

namespace ringway::explain {

/// Shorter messages show a link's latency rather than its rate.
inline constexpr std::size_t kMinRatedBytes = 96 * kKiB;

/// One direction of a host's link, on that host's clock, with the messages of all communicators.
class Port {
 public:
  void add(Span flight, double bytes);
  /// After the last `add`.
  void close();

  /// Bytes that had been posted before `time`, and that had arrived by it.
  [[nodiscard]] double posted(double time) const;
  [[nodiscard]] double arrived(double time) const;

 private:
  using Sums = std::vector<std::pair<double, double>>;  // Times, and the bytes until then.
  Sums posted_;
  Sums arrived_;
};

struct HostPorts {
  Port out;
  Port in;
};
using Ports = std::map<std::string, HostPorts>;

Ports ports_of(std::span<const Timeline> timelines);

/// The long messages from one rank to one on another host. Rates are payload bytes a second.
struct Connection {
  int from;  ///< The timeline's hosts.
  int to;
  std::vector<Span> waits{};  ///< The receiver's, for messages that were on their way.
  double seconds = 0;         ///< Of the waits.
  double bytes = 0;
  double out_rate = 0;  ///< The most that the sender's port carried during the waits.
  double in_rate = 0;   ///< The same of the receiver's.
  double reached = 0;   ///< What its own messages have surely reached.

  /// If this is low, neither port was full.
  [[nodiscard]] double rate() const { return std::max(out_rate, in_rate); }
};

struct Rates {
  struct Host {
    double out = 0;  ///< Surely reached; 0 if no long message went that way.
    double in = 0;
  };
  std::vector<Connection> connections;
  std::vector<Host> hosts;
  double usual = 0;       ///< What a sound host's link reaches.
  double most_bytes = 0;  ///< Through any one port.
  /// The share of the bytes that counts: a connection's first call is its warm-up, if more follow.
  double coverage = 1;

  /// Whether hosts send to more than one other, as they do not in a ring.
  [[nodiscard]] bool have_several_peers() const;
};

Rates measure_rates(const Timeline& timeline, const Ports& ports);

}  // namespace ringway::explain

// Measures how fast messages crossed the network.
//
// A trace does not say when bytes were on the wire. It says only when a message was posted, and by
// when it had arrived. So at any moment, the number of bytes that have passed a host's port lies
// between two known sums: the bytes that have arrived, and the bytes that were posted. These sums
// give two rates:
//
// - The proven rate is a lower bound. It counts the bytes that were both posted and delivered
//   during one message's flight. A high proven rate shows that a link is healthy.
// - The rate during waits is an upper bound. It counts all bytes that can have passed the port
//   while a receiver waited for a posted message. If it is low, the port was not busy with other
//   messages, so something made this message slow.
//
// All rates are payload bytes per second.
#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "explain/traces/timeline.hpp"

namespace ringway::explain::traces {

/// Counts the bytes through one direction of a host's link, on that host's own clock.
class PortCounter {
 public:
  /// `flight` lasts from the earliest time of posting to the latest time of arrival.
  void add(Interval flight, double bytes);
  /// Must be called once, after the last `add` and before any query.
  void finish();

  [[nodiscard]] double bytes_posted_before(double time) const;
  [[nodiscard]] double bytes_arrived_by(double time) const;

 private:
  /// Each entry has a time, and after `finish` the sum of the bytes up to that time.
  using Series = std::vector<std::pair<double, double>>;
  Series posted_;
  Series arrived_;
};

struct HostCounters {
  PortCounter out;
  PortCounter in;
};
using CountersByHost = std::map<std::string, HostCounters>;

/// Counts the messages of all communicators together, because they share the hosts' links.
CountersByHost count_port_bytes(std::span<const TraceTimeline> timelines);

/// The long messages from one rank to a rank on another host.
struct TracedConnection {
  int from;  ///< Both ends are hosts of the timeline.
  int to;
  double bytes = 0;
  double proven_rate = 0;  ///< This counts only the connection's own messages.
  /// In these disjoint intervals, the receiver waited for a message that had been posted.
  std::vector<Interval> waits{};
  double wait_seconds = 0;
  // These are the rates during the waits, of the sender's port and of the receiver's port.
  double out_rate = 0;
  double in_rate = 0;

  /// If this rate is low, neither port was full while the receiver waited.
  [[nodiscard]] double port_rate() const { return std::max(out_rate, in_rate); }
};

struct MeasuredRates {
  /// A rate is 0 if no long message went in that direction.
  struct ProvenRates {
    double out = 0;
    double in = 0;
  };

  std::vector<TracedConnection> connections;
  std::vector<ProvenRates> hosts;
  double healthy_rate = 0;  ///< The best ports have this proven rate.
  double busiest_port_bytes = 0;
  /// The connections cover this fraction of the long messages' bytes. The rest was warm-up.
  double coverage = 1;

  /// Returns true if the hosts have at most one destination on average, as they do in a ring.
  [[nodiscard]] bool is_ring_like() const;
};

MeasuredRates measure_rates(const TraceTimeline& timeline, const CountersByHost& counters);

}  // namespace ringway::explain::traces

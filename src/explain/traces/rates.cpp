#include "explain/traces/rates.hpp"

#include <array>
#include <iterator>
#include <set>

#include "base/units.hpp"
#include "explain/traces/statistics.hpp"

namespace ringway::explain::traces {
namespace {

/// An idle link with a rate limiter lets about this much through at once, faster than its rate.
constexpr double kBurstBytes = 48 * kKiB;
/// Fewer bytes in flight show a link's latency and burst, and not its rate.
constexpr double kMinLongMessageBytes = 2 * kBurstBytes;
/// This many seconds of a wait are put down to latency and to waking the receiver.
constexpr double kLatencyAllowance = 100e-6;
/// "The best" messages and ports are at this quantile, since a clock error may inflate the maximum.
constexpr double kBestQuantile = 0.9;

enum Direction : std::size_t { kOut, kIn };

struct MessageEnd {
  int host;
  double clock_offset;
};

MessageEnd end_of(const TraceTimeline& timeline, const MatchedMessage& message,
                  Direction direction) {
  return direction == kOut ? MessageEnd{timeline.host_of[message.from], message.sender_offset}
                           : MessageEnd{timeline.host_of[message.to], message.receiver_offset};
}

bool is_between_hosts(const TraceTimeline& timeline, const MatchedMessage& message) {
  return timeline.host_of[message.from] != timeline.host_of[message.to];
}

/// All of `bytes` must have passed during the message's flight.
double proven_rate(double bytes, const MatchedMessage& message) {
  return (bytes - kBurstBytes) / (message.arrived_by - message.posted.start);
}

/// Returns the part of the receiver's wait in which the message was certainly in flight. The length
/// is not positive if there is no such part.
Interval wait_in_flight(const MatchedMessage& message) {
  return {std::max(message.wait.start, message.posted.end + kLatencyAllowance), message.wait.end};
}

/// Returns each message of a connection together with the later ones that were posted during its
/// flight, as one message. In a pipeline, only such a train is long enough to show a rate.
std::vector<MatchedMessage> trains_of(std::span<const MatchedMessage> messages) {
  std::vector<MatchedMessage> trains(messages.begin(), messages.end());
  double bytes = 0;
  for (std::size_t first = 0, end = 0; first < messages.size(); ++first) {
    for (; end == first ||
           (end < messages.size() && messages[end].sequence == messages[first].sequence &&
            messages[end].posted.start < messages[first].arrived_by);
         ++end)
      bytes += messages[end].bytes;
    trains[first].bytes = bytes;
    trains[first].arrived_by = std::max(messages[first].arrived_by, messages[end - 1].arrived_by);
    bytes -= messages[first].bytes;
  }
  return trains;
}

class RateMeter {
 public:
  RateMeter(const TraceTimeline& timeline, const CountersByHost& counters) : timeline_(timeline) {
    for (const std::string& host : timeline.hosts)
      ports_.push_back({PortSamples{&counters.at(host).out}, PortSamples{&counters.at(host).in}});
  }

  /// Takes all messages from one rank to another.
  void add_connection(std::span<const MatchedMessage> messages) {
    const std::vector<MatchedMessage> trains = trains_of(messages);
    const auto train_of = [&](const MatchedMessage& message) -> const MatchedMessage& {
      return trains[&message - messages.data()];
    };
    std::vector<const MatchedMessage*> measured;
    for (const MatchedMessage& message : messages) {
      for (const Direction direction : {kOut, kIn})
        port_of(message, direction).bytes += message.bytes;
      if (train_of(message).bytes < kMinLongMessageBytes ||
          message.arrived_by <= message.posted.start)
        continue;
      measured.push_back(&message);
      long_message_bytes_ += message.bytes;
    }
    if (measured.empty()) return;
    // A connection's first collective call is its warm-up, and is left out if other calls follow.
    if (const auto first = measured.front()->sequence;
        first != kPointToPoint && first != measured.back()->sequence) {
      std::erase_if(measured, [&](const auto* message) { return message->sequence == first; });
    }

    TracedConnection connection{timeline_.host_of[measured.front()->from],
                                timeline_.host_of[measured.front()->to]};
    std::vector<double> proven_rates;
    for (const MatchedMessage* message : measured) {
      const MatchedMessage& train = train_of(*message);
      const bool is_train_faster =
          proven_rate(train.bytes, train) > proven_rate(message->bytes, *message);
      const MatchedMessage& fastest = is_train_faster ? train : *message;
      proven_rates.push_back(proven_rate(fastest.bytes, fastest));
      connection.bytes += message->bytes;
      if (const Interval wait = wait_in_flight(*message); wait.length() > 0)
        connection.waits.push_back(wait);
      for (const Direction direction : {kOut, kIn}) sample_port_rate(fastest, direction);
    }
    connection.proven_rate = quantile(std::move(proven_rates), kBestQuantile);
    connection.waits = union_of(std::move(connection.waits));
    connection.wait_seconds = total_length(connection.waits);
    if (connection.wait_seconds > 0) {
      connection.out_rate = max_bytes_during_waits(measured, kOut) / connection.wait_seconds;
      connection.in_rate = max_bytes_during_waits(measured, kIn) / connection.wait_seconds;
    }
    measured_bytes_ += connection.bytes;
    rates_.connections.push_back(std::move(connection));
  }

  MeasuredRates finish() && {
    std::vector<double> port_rates;
    for (auto& [out, in] : ports_) {
      const MeasuredRates::ProvenRates host{quantile(std::move(out.proven_rates), kBestQuantile),
                                            quantile(std::move(in.proven_rates), kBestQuantile)};
      rates_.hosts.push_back(host);
      port_rates.insert(port_rates.end(), {host.out, host.in});
      rates_.busiest_port_bytes = std::max({rates_.busiest_port_bytes, out.bytes, in.bytes});
    }
    std::erase(port_rates, 0);
    rates_.healthy_rate = quantile(std::move(port_rates), kBestQuantile);
    if (long_message_bytes_ > 0) rates_.coverage = measured_bytes_ / long_message_bytes_;
    return std::move(rates_);
  }

 private:
  struct PortSamples {
    const PortCounter* counter;
    std::vector<double> proven_rates{};
    double bytes = 0;  // This counts only the messages of this communicator.
  };

  PortSamples& port_of(const MatchedMessage& message, Direction direction) {
    return ports_[end_of(timeline_, message, direction).host].at(direction);
  }

  void sample_port_rate(const MatchedMessage& message, Direction direction) {
    PortSamples& port = port_of(message, direction);
    const double offset = end_of(timeline_, message, direction).clock_offset;
    const double bytes = port.counter->bytes_arrived_by(message.arrived_by + offset) -
                         port.counter->bytes_posted_before(message.posted.start + offset);
    port.proven_rates.push_back(proven_rate(std::max(message.bytes, bytes), message));
  }

  double max_bytes_during_waits(std::span<const MatchedMessage* const> messages,
                                Direction direction) {
    const PortCounter& counter = *port_of(*messages.front(), direction).counter;
    // These intervals are ranges of the port's byte count, so their union counts no byte twice.
    std::vector<Interval> byte_ranges;
    for (const MatchedMessage* message : messages) {
      const Interval wait = wait_in_flight(*message);
      if (wait.length() <= 0) continue;
      const double offset = end_of(timeline_, *message, direction).clock_offset;
      byte_ranges.push_back({counter.bytes_arrived_by(wait.start + offset),
                             counter.bytes_posted_before(wait.end + offset)});
    }
    return covered_length(std::move(byte_ranges));
  }

  const TraceTimeline& timeline_;
  std::vector<std::array<PortSamples, 2>> ports_;  // The indices are the host and the direction.
  double long_message_bytes_ = 0;
  double measured_bytes_ = 0;
  MeasuredRates rates_;
};

}  // namespace

void PortCounter::add(Interval flight, double bytes) {
  posted_.emplace_back(flight.start, bytes);
  arrived_.emplace_back(std::max(flight.start, flight.end), bytes);
}

void PortCounter::finish() {
  for (Series* series : {&posted_, &arrived_}) {
    std::ranges::sort(*series);
    for (double total = 0; auto& [time, bytes] : *series) bytes = total += bytes;
  }
}

double PortCounter::bytes_posted_before(double time) const {
  const auto after = std::ranges::lower_bound(posted_, time, {}, &Series::value_type::first);
  return after == posted_.begin() ? 0 : std::prev(after)->second;
}

double PortCounter::bytes_arrived_by(double time) const {
  const auto after = std::ranges::upper_bound(arrived_, time, {}, &Series::value_type::first);
  return after == arrived_.begin() ? 0 : std::prev(after)->second;
}

bool MeasuredRates::is_ring_like() const {
  std::set<std::pair<int, int>> host_pairs;
  for (const TracedConnection& connection : connections)
    host_pairs.emplace(connection.from, connection.to);
  return host_pairs.size() <= hosts.size();
}

CountersByHost count_port_bytes(std::span<const TraceTimeline> timelines) {
  CountersByHost counters;
  for (const TraceTimeline& timeline : timelines) {
    std::vector<HostCounters*> by_index;
    by_index.reserve(timeline.hosts.size());
    for (const std::string& host : timeline.hosts) by_index.push_back(&counters[host]);
    for (const MatchedMessage& message : timeline.messages) {
      if (!is_between_hosts(timeline, message)) continue;
      for (const Direction direction : {kOut, kIn}) {
        const auto [host, offset] = end_of(timeline, message, direction);
        PortCounter& counter = direction == kOut ? by_index[host]->out : by_index[host]->in;
        counter.add({message.posted.start + offset, message.arrived_by + offset}, message.bytes);
      }
    }
  }
  for (auto& [name, host] : counters) {
    host.out.finish();
    host.in.finish();
  }
  return counters;
}

MeasuredRates measure_rates(const TraceTimeline& timeline, const CountersByHost& counters) {
  RateMeter meter(timeline, counters);
  const std::vector<MatchedMessage>& messages = timeline.messages;
  for (auto first = messages.begin(); first != messages.end();) {
    const auto end = std::find_if(first, messages.end(), [&](const MatchedMessage& message) {
      return message.from != first->from || message.to != first->to;
    });
    if (is_between_hosts(timeline, *first)) meter.add_connection({first, end});
    first = end;
  }
  return std::move(meter).finish();
}

}  // namespace ringway::explain::traces

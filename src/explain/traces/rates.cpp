#include "explain/traces/rates.hpp"

#include <array>
#include <set>

namespace ringway::explain {
namespace {

/// For a message's latency, and for waking its receiver.
constexpr double kAllowance = 100e-6;
/// An idle link with a rate limit lets about this much through at once.
constexpr double kBurst = 48 * kKiB;
/// Among messages, and among links. Not the very best, which a clock's error may have helped.
constexpr double kBestShare = 0.9;

enum Side : std::size_t { kOut, kIn };

/// A message as one of its two ports sees it.
struct End {
  int host;
  double offset;
};

End end_of(const Timeline& timeline, const Message& message, Side side) {
  return side == kOut ? End{timeline.host_of[message.from], message.senders_offset}
                      : End{timeline.host_of[message.to], message.receivers_offset};
}

bool is_remote(const Timeline& timeline, const Message& message) {
  return timeline.host_of[message.from] != timeline.host_of[message.to];
}

/// Of bytes that all passed during the message's flight.
double sure_rate(double bytes, const Message& message) {
  return (bytes - kBurst) / (message.taken - message.posting.start);
}

/// The part of the receiver's wait in which the message was on its way.
Span wait_for(const Message& message) {
  return {std::max(message.wait.start, message.posting.end + kAllowance), message.wait.end};
}

class Meter {
 public:
  Meter(const Timeline& timeline, const Ports& ports) : timeline_(timeline) {
    for (const std::string& host : timeline.hosts)
      gauges_.push_back({Gauge{&ports.at(host).out}, Gauge{&ports.at(host).in}});
  }

  /// All messages from one rank to another.
  void add(std::span<const Message> messages) {
    std::vector<const Message*> rated;
    for (const Message& message : messages) {
      for (const Side side : {kOut, kIn}) gauge_of(message, side).bytes += message.bytes;
      if (message.bytes < kMinRatedBytes || message.taken <= message.posting.start) continue;
      rated.push_back(&message);
      rated_bytes_ += message.bytes;
    }
    if (rated.empty()) return;
    if (const auto first = rated.front()->sequence; first != 0 && first != rated.back()->sequence)
      std::erase_if(rated, [&](const Message* message) { return message->sequence == first; });

    Connection connection{timeline_.host_of[rated.front()->from],
                          timeline_.host_of[rated.front()->to]};
    std::vector<double> own_rates;
    for (const Message* message : rated) {
      own_rates.push_back(sure_rate(message->bytes, *message));
      connection.bytes += message->bytes;
      if (wait_for(*message).seconds() > 0) connection.waits.push_back(wait_for(*message));
    }
    connection.reached = quantile(std::move(own_rates), kBestShare);
    connection.waits = united(std::move(connection.waits));
    connection.seconds = seconds_in(connection.waits);
    connection.out_rate = gauge(rated, kOut, connection.seconds);
    connection.in_rate = gauge(rated, kIn, connection.seconds);
    counted_bytes_ += connection.bytes;
    rates_.connections.push_back(std::move(connection));
  }

  Rates finish() {
    std::vector<double> reached;
    for (auto& [out, in] : gauges_) {
      const Rates::Host host{quantile(std::move(out.rates), kBestShare),
                             quantile(std::move(in.rates), kBestShare)};
      rates_.hosts.push_back(host);
      reached.insert(reached.end(), {host.out, host.in});
      rates_.most_bytes = std::max({rates_.most_bytes, out.bytes, in.bytes});
    }
    std::erase(reached, 0);
    rates_.usual = quantile(std::move(reached), kBestShare);
    if (rated_bytes_ > 0) rates_.coverage = counted_bytes_ / rated_bytes_;
    return std::move(rates_);
  }

 private:
  struct Gauge {
    const Port* port;
    std::vector<double> rates{};
    double bytes = 0;
  };

  Gauge& gauge_of(const Message& message, Side side) {
    return gauges_[end_of(timeline_, message, side).host].at(side);
  }

  /// Notes the rates that the port has surely reached. Returns the most that it carried during the
  /// waits, which take `seconds`.
  double gauge(std::span<const Message* const> messages, Side side, double seconds) {
    Gauge& gauge = gauge_of(*messages.front(), side);
    const Port& port = *gauge.port;
    std::vector<Span> passed;  // Ranges in the port's count of bytes.
    for (const Message* message : messages) {
      const double offset = end_of(timeline_, *message, side).offset;
      const double sure =
          port.arrived(message->taken + offset) - port.posted(message->posting.start + offset);
      gauge.rates.push_back(sure_rate(std::max(message->bytes, sure), *message));
      if (const Span wait = wait_for(*message); wait.seconds() > 0)
        passed.push_back({port.arrived(wait.start + offset), port.posted(wait.end + offset)});
    }
    return seconds > 0 ? seconds_in(united(std::move(passed))) / seconds : 0;
  }

  const Timeline& timeline_;
  double rated_bytes_ = 0;
  double counted_bytes_ = 0;
  std::vector<std::array<Gauge, 2>> gauges_;  // By host and side.
  Rates rates_;
};

}  // namespace

void Port::add(Span flight, double bytes) {
  posted_.emplace_back(flight.start, bytes);
  arrived_.emplace_back(std::max(flight.start, flight.end), bytes);
}

void Port::close() {
  for (Sums* sums : {&posted_, &arrived_}) {
    std::ranges::sort(*sums);
    for (double total = 0; auto& [time, bytes] : *sums) bytes = total += bytes;
  }
}

double Port::posted(double time) const {
  const auto after = std::ranges::lower_bound(posted_, time, {}, &Sums::value_type::first);
  return after == posted_.begin() ? 0 : std::prev(after)->second;
}

double Port::arrived(double time) const {
  const auto after = std::ranges::upper_bound(arrived_, time, {}, &Sums::value_type::first);
  return after == arrived_.begin() ? 0 : std::prev(after)->second;
}

bool Rates::have_several_peers() const {
  std::set<std::pair<int, int>> ways;
  for (const Connection& connection : connections) ways.emplace(connection.from, connection.to);
  return ways.size() > hosts.size();
}

Ports ports_of(std::span<const Timeline> timelines) {
  Ports ports;
  for (const Timeline& timeline : timelines) {
    std::vector<HostPorts*> by_host;
    by_host.reserve(timeline.hosts.size());
    for (const std::string& host : timeline.hosts) by_host.push_back(&ports[host]);
    for (const Message& message : timeline.messages) {
      if (!is_remote(timeline, message)) continue;
      for (const Side side : {kOut, kIn}) {
        const auto [host, offset] = end_of(timeline, message, side);
        (side == kOut ? by_host[host]->out : by_host[host]->in)
            .add({message.posting.start + offset, message.taken + offset}, message.bytes);
      }
    }
  }
  for (auto& [name, host] : ports) {
    host.out.close();
    host.in.close();
  }
  return ports;
}

Rates measure_rates(const Timeline& timeline, const Ports& ports) {
  Meter meter(timeline, ports);
  for (auto first = timeline.messages.begin(); first != timeline.messages.end();) {
    const auto end = std::find_if(first, timeline.messages.end(), [&](const Message& message) {
      return message.from != first->from || message.to != first->to;
    });
    if (is_remote(timeline, *first)) meter.add({first, end});
    first = end;
  }
  return meter.finish();
}

}  // namespace ringway::explain

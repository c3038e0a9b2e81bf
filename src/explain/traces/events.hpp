// Reads the JSON of a trace as a stream, so that only one event is held at a time.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ringway::explain {

/// Whose events they are. Numbers that a file leaves out are -1.
struct TraceOwner {
  std::string format;
  std::string communicator;
  std::string host;
  double version = -1;
  double rank = -1;
  double ranks = -1;
  double process = -1;
  double origin = -1;
};

/// With the names and units of docs/traces.md. The file's `metadata` is an event of that `cat`.
struct TraceEvent {
  std::string name;
  std::string cat;
  std::string title;  ///< `args.name`
  std::string algorithm;
  double pid = -1;
  double tid = 0;
  double ts = -1;
  double dur = -1;
  double sequence = -1;
  double bytes = 0;
  double wait_us = 0;
  bool failed = false;
  std::vector<double> from;
  std::vector<double> to;
  std::vector<double> waits;                          ///< Ranks and times in turn.
  std::vector<std::pair<std::string, double>> peers;  ///< With each one's `wait_us`.
  TraceOwner owner;
};

/// Returns false if the text ends too early. Throws if it is not JSON.
bool read_trace_events(std::string_view text, const std::function<void(const TraceEvent&)>& take);

}  // namespace ringway::explain

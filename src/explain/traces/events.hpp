// Parses the JSON of a trace as a stream, so that only one event is in memory at a time.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ringway::explain::traces {

/// A file's "metadata" object is passed on as an event with this `cat`.
inline constexpr std::string_view kMetadataCategory = "metadata";

/// Says which rank the following events belong to. A number that the file leaves out is -1.
struct TraceMetadata {
  std::string format;
  std::string communicator;
  std::string host;
  double version = -1;
  double rank = -1;
  double ranks = -1;
  double process = -1;
  double origin = -1;
};

/// The members have the names and units of the keys in docs/traces.md. No value is checked yet.
struct TraceEvent {
  std::string name;
  std::string cat;
  std::string process_name;  ///< The file has this as `args.name`.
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
  std::vector<double> waits;  ///< The pairs are flattened, so ranks and microseconds alternate.
  std::vector<std::pair<std::string, double>> peers;  ///< Each peer has its `wait_us`.
  TraceMetadata metadata;
};

using EventHandler = std::function<void(const TraceEvent&)>;

/// Calls `handle` for each complete event. Returns false if the text ends before the JSON does, and
/// throws for any other syntax error.
bool read_trace_events(std::string_view text, const EventHandler& handle);

}  // namespace ringway::explain::traces

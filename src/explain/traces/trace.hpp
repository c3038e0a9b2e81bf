// Ringway's own traces, with what a diagnosis needs of them. Times are seconds on the rank's clock.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/collective.hpp"

namespace ringway::explain {

inline constexpr int kMaxTracedRanks = 1 << 17;

struct Span {
  double start = 0;
  double end = 0;

  [[nodiscard]] double seconds() const { return end - start; }
};

struct TracedCall {
  Span span;
  double bytes;
  std::uint32_t sequence;
  Collective collective;
  bool has_failed;
  std::uint16_t algorithm;  ///< Among the rank's.
};

/// Sends and receives have `sequence` 0, and collectives that of their call.
struct TracedSend {
  int to;
  std::uint32_t sequence;
  double bytes;
  Span posting;  ///< The message set out at some time in this.
};

struct TracedReceive {
  int from;
  std::uint32_t sequence;
  Span wait;     ///< The rank wanted the message, and it was not there.
  double taken;  ///< By then it had arrived.
};

struct RankTrace {
  int rank = 0;
  std::string host;
  std::optional<std::int64_t> process;
  std::vector<std::string> algorithms;
  std::vector<TracedCall> calls;
  std::vector<TracedSend> sends;
  std::vector<TracedReceive> receives;
};

struct CommunicatorTrace {
  std::string name;
  int size = 0;
  std::map<int, RankTrace> ranks;  ///< Those that were given.
  std::vector<std::string> notes;  ///< What was odd about its files.
};

/// Whether it is JSON in the Trace Event format, whoever wrote it.
bool is_trace(std::string_view text);

class Traces {
 public:
  /// Takes one rank's file, or the events of many. Of a file that is cut short it takes the whole
  /// calls. Throws if it is no trace of Ringway's, or is damaged.
  void add(const std::string& name, std::string_view text);

  [[nodiscard]] bool empty() const { return communicators_.empty(); }
  [[nodiscard]] const std::map<std::string, CommunicatorTrace>& communicators() const {
    return communicators_;
  }

 private:
  std::map<std::string, CommunicatorTrace> communicators_;
  std::optional<double> origin_;  // Of all times, as Unix time.
};

}  // namespace ringway::explain

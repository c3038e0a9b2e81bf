// Ranks that keep the others waiting because of what they do between calls.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "explain/traces/timeline.hpp"

namespace ringway::explain {

/// When each process was in a call of any communicator, on its own clock.
class Occupation {
 public:
  explicit Occupation(const Traces& traces);

  /// Until `time`.
  [[nodiscard]] double seconds_in_calls(const RankTrace& rank, double time) const;

 private:
  struct Process {
    std::vector<Span> spans;
    std::vector<double> before;  // The length of the spans before each.
  };
  std::vector<Process> processes_;
  std::map<const RankTrace*, std::size_t> process_of_;
};

struct Lateness {
  std::vector<int> ranks;  ///< Empty if it is now one rank and now another.
  std::size_t calls = 0;   ///< In which they were late.
  double usual = 0;        ///< By how much, in those.
  double exposed = 0;      ///< In all calls together.
  const Meeting* example = nullptr;
};

/// A rank that left its last call late, or was in another communicator's, is not to blame.
/// `seconds` is the time in calls, against which lateness may be negligible.
std::optional<Lateness> find_lateness(const Timeline& timeline, const Occupation& occupation,
                                      double seconds);

}  // namespace ringway::explain

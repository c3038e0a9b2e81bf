#include "simulate/extrapolation.hpp"

#include <algorithm>
#include <utility>

namespace ringway::simulate {
namespace {

/// Describes what repeats in the foreground operations: either slices or steps. No schedule has
/// many of both.
struct Repetition {
  bool counts_slices = false;
  int count = 1;
  std::size_t messages_per_repetition = 0;

  explicit Repetition(const TransferGraph& graph) {
    for (const Operation& operation : graph.operations)
      count = std::max(count, operation.is_background ? 1 : operation.slices);
    counts_slices = count > 1;
    for (const TransferGraph::Thread& thread : graph.threads) {
      for (int index = thread.first_step;
           graph.is_foreground(thread.operation) && index < thread.end_step; ++index) {
        const TransferGraph::FlatStep& step = graph.steps[index];
        if (counts_slices || step.times > 1)
          messages_per_repetition += step.end_target - step.first_target;
        if (!counts_slices) count = std::max(count, step.times);
      }
    }
  }

  [[nodiscard]] SkippedRepeats skip_all_but(int kept) const {
    return counts_slices ? SkippedRepeats{.slices = count - kept}
                         : SkippedRepeats{.repeats = count - kept};
  }
};

/// Returns the least time that the extra repetitions of `longer` can add: the time that they take
/// on the busiest connection or link.
double growth_by_bandwidth(const TransferGraph& graph, const RunRecord& shorter,
                           const RunRecord& longer) {
  double growth = 0;
  std::vector<double> loads(graph.capacities.size());
  for (std::size_t index = 0; index < graph.connections.size(); ++index) {
    const TransferGraph::Connection& connection = graph.connections[index];
    if (!graph.is_foreground(connection.source)) continue;
    growth = std::max(growth, longer.time_busy[index] - shorter.time_busy[index]);
    for (const auto [link, fraction] : graph.uses_of(connection)) {
      loads[link] += fraction * (longer.bytes[index] - shorter.bytes[index]);
      growth = std::max(growth, loads[link] / graph.capacities[link]);
    }
  }
  return growth;
}

/// The difference between the two runs is still to come `further` times.
double extrapolate_time(const TransferGraph& graph, const Repetition& repetition,
                        const RunRecord& shorter, const RunRecord& longer, double further) {
  const auto extended = [&](double before, double after) {
    return after + (further * (after - before));
  };
  double seconds = longer.seconds + (further * growth_by_bandwidth(graph, shorter, longer));
  if (repetition.counts_slices) return std::max(seconds, extended(shorter.seconds, longer.seconds));
  // In a few steps, the last rank sees only the slowest part of a ring. In a full run each rank
  // sees the whole ring, as the mean rank does in a few steps.
  for (std::size_t channel = 0; channel < longer.mean_ends.size(); ++channel) {
    seconds = std::max(seconds, extended(shorter.mean_ends[channel], longer.mean_ends[channel]));
  }
  return seconds;
}

/// `longer` has `kept` of the repetitions, and `shorter` has half as many.
RunRecord extrapolate(const TransferGraph& graph, const Repetition& repetition,
                      const RunRecord& shorter, RunRecord longer, int kept) {
  const double further = 2.0 * (repetition.count - kept) / kept;
  const double seconds = extrapolate_time(graph, repetition, shorter, longer, further);
  const double stretch = seconds / longer.seconds;
  for (std::size_t index = 0; index < longer.bytes.size(); ++index) {
    double& bytes = longer.bytes[index];
    const bool is_own = graph.is_foreground(graph.connections[index].source);
    bytes = is_own ? bytes + (further * (bytes - shorter.bytes[index])) : bytes * stretch;
  }
  // A short pipeline spends most of its time filling and draining.
  for (std::size_t link = 0; link < longer.time_full.size(); ++link) {
    double& time = longer.time_full[link];
    time = repetition.counts_slices
               ? time + (further * std::max(0.0, time - shorter.time_full[link]))
               : time * stretch;
  }
  for (const auto part : {&CriticalPath::latency, &CriticalPath::bandwidth}) {
    for (int phase = 0; phase < kPhases; ++phase) {
      float& time = (longer.critical_path.*part)[phase];
      time +=
          static_cast<float>(further) * std::max(0.0F, time - (shorter.critical_path.*part)[phase]);
    }
  }
  longer.seconds = seconds;
  longer.is_extrapolated = true;
  return longer;
}

}  // namespace

RunRecord run_or_extrapolate(const TransferGraph& graph, const SimulationOptions& options) {
  constexpr int kMinKept = 8;
  constexpr std::size_t kTypicalWorkPerMessage = 8;
  const Repetition repetition(graph);
  const std::size_t max_work =
      repetition.counts_slices ? options.max_work_on_slices : options.max_work_on_repeats;
  if (repetition.count <= 3 * kMinKept / 2 ||
      repetition.count * repetition.messages_per_repetition <= max_work / kTypicalWorkPerMessage) {
    return run_event_loop(graph, {});
  }
  RunRecord shorter = run_event_loop(graph, repetition.skip_all_but(kMinKept / 2));
  for (int kept = kMinKept;; kept = std::min(2 * kept, repetition.count)) {
    RunRecord longer = run_event_loop(graph, repetition.skip_all_but(kept));
    longer.work += shorter.work;
    if (kept == repetition.count) return longer;
    if (2 * longer.work > max_work)
      return extrapolate(graph, repetition, shorter, std::move(longer), kept);
    shorter = std::move(longer);
  }
}

}  // namespace ringway::simulate

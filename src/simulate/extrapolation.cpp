#include "simulate/extrapolation.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/units.hpp"

namespace ringway::simulate {
namespace {

constexpr int kMinKept = 8;
constexpr std::size_t kTypicalWorkPerMessage = 8;

/// Describes what repeats most in the foreground operations: either slices or steps.
struct Repetition {
  bool counts_slices = false;
  int count = 1;
  int unit = 1;  ///< A run keeps a multiple of this, so that all its passes are full.
  std::size_t messages_per_repetition = 0;

  explicit Repetition(const TransferGraph& graph) {
    int repeats = 1;
    for (const TransferGraph::Thread& thread : graph.threads) {
      if (!graph.is_foreground(thread.operation)) continue;
      const schedule::Slicing slicing = graph.slicings[thread.operation];
      count = std::max(count, static_cast<int>(slicing.slices));
      unit = std::max(unit, static_cast<int>(slicing.strands));
      for (const TransferGraph::FlatStep& step : graph.steps_of(thread)) {
        repeats = std::max(repeats, step.times);
      }
    }
    counts_slices = count > repeats;
    if (!counts_slices) std::tie(count, unit) = std::pair(repeats, 1);
    for (const TransferGraph::Thread& thread : graph.threads) {
      if (!graph.is_foreground(thread.operation)) continue;
      const std::size_t slices = graph.slicings[thread.operation].slices;
      for (const TransferGraph::FlatStep& step : graph.steps_of(thread)) {
        if (!counts_slices && step.times == 1) continue;
        messages_per_repetition +=
            (step.end_target - step.first_target) * (counts_slices ? step.times : slices);
      }
    }
  }

  [[nodiscard]] SkippedRepeats skip_all_but(int kept) const {
    return counts_slices ? SkippedRepeats{.slices = count - kept}
                         : SkippedRepeats{.repeats = count - kept};
  }
};

/// Merges the slices of one operation into `slices` larger ones. With several strands, the overhead
/// of a step overlaps with transfers, but still limits the rate of messages.
void merge_slices(TransferGraph& graph, int operation, std::size_t slices) {
  schedule::Slicing& slicing = graph.slicings[operation];
  const std::size_t strands =
      std::min({slices, slicing.strands,
                std::max<std::size_t>(2, slicing.strands * slices / slicing.slices)});
  slices -= slices % strands;
  const double factor = static_cast<double>(slicing.slices) / static_cast<double>(slices);
  const bool has_serial_overhead = slicing.strands == 1;
  slicing = {.slices = slices, .strands = strands};
  for (TransferGraph::Thread& thread : graph.threads) {
    if (thread.operation != operation) continue;
    if (has_serial_overhead) {
      thread.overhead *= factor;
    } else {
      thread.hidden_overhead = (factor - 1) * thread.overhead;
    }
    for (int step = thread.first_step; step < thread.end_step; ++step) {
      graph.steps[step].bytes *= factor;
    }
  }
}

/// Makes operations with very many messages cheaper to run. Returns whether any was changed.
bool coarsen(TransferGraph& graph, const SimulationOptions& options) {
  std::vector<std::size_t> messages(graph.operations.size());
  std::vector<bool> has_repeats(graph.operations.size());
  for (const TransferGraph::Thread& thread : graph.threads) {
    for (const TransferGraph::FlatStep& step : graph.steps_of(thread)) {
      messages[thread.operation] +=
          static_cast<std::size_t>(step.end_target - step.first_target) * step.times;
      if (step.times > 1) has_repeats[thread.operation] = true;
    }
  }
  bool is_changed = false;
  for (int index = 0; index < std::ssize(graph.operations); ++index) {
    schedule::Slicing& slicing = graph.slicings[index];
    const std::size_t per_slice = std::max<std::size_t>(1, messages[index]);
    if (graph.operations[index].is_lockstep) {
      // A ring has so many steps that it needs two strands to hide their latency.
      const std::size_t slices = std::max<std::size_t>(has_repeats[index] ? 2 : 1,
                                                       options.max_lockstep_messages / per_slice);
      if (slices >= slicing.slices) continue;
      merge_slices(graph, index, slices);
      is_changed = true;
    } else if (slicing.strands > kMinKept / 2 &&
               3 * slicing.strands * per_slice >
                   options.max_work_on_slices / kTypicalWorkPerMessage) {
      slicing.strands = kMinKept / 2;
      is_changed = true;
    }
  }
  return is_changed;
}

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
  // After a late rank, each further step of a ring delays one more rank.
  if (repetition.counts_slices || longer.critical_path.late > 0) {
    return std::max(seconds, extended(shorter.seconds, longer.seconds));
  }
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
  longer.critical_path.queueing = static_cast<float>(
      longer.critical_path.queueing +
      (further * std::max(0.0F, longer.critical_path.queueing - shorter.critical_path.queueing)));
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

RunRecord run_shortened(const TransferGraph& graph, const SimulationOptions& options) {
  const Repetition repetition(graph);
  const std::size_t max_work =
      repetition.counts_slices ? options.max_work_on_slices : options.max_work_on_repeats;
  const int fewest = static_cast<int>(round_up(kMinKept / 2, repetition.unit));
  if (repetition.count <= 3 * fewest ||
      repetition.count * repetition.messages_per_repetition <= max_work / kTypicalWorkPerMessage) {
    return run_event_loop(graph, {});
  }
  RunRecord shorter = run_event_loop(graph, repetition.skip_all_but(fewest));
  for (int kept = 2 * fewest;; kept = std::min(2 * kept, repetition.count)) {
    RunRecord longer = run_event_loop(graph, repetition.skip_all_but(kept));
    longer.work += shorter.work;
    if (kept == repetition.count) return longer;
    if (2 * longer.work > max_work)
      return extrapolate(graph, repetition, shorter, std::move(longer), kept);
    shorter = std::move(longer);
  }
}

}  // namespace

RunRecord run_or_extrapolate(TransferGraph& graph, const SimulationOptions& options) {
  const bool is_coarse = coarsen(graph, options);
  RunRecord record = run_shortened(graph, options);
  record.is_extrapolated |= is_coarse;
  return record;
}

}  // namespace ringway::simulate

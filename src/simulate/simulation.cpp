#include "simulate/simulation.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "simulate/event_loop.hpp"

namespace ringway::simulate {
namespace {

/// The laps or slices of the tasks that are waited for. No schedule has many of both.
struct Repetition {
  bool is_of_slices = false;
  int count = 1;
  std::size_t messages_each = 0;

  explicit Repetition(const TransferGraph& transfers) {
    for (const Operation& task : transfers.tasks)
      count = std::max(count, task.is_background ? 1 : task.slices);
    is_of_slices = count > 1;
    for (const TransferGraph::Lane& lane : transfers.lanes) {
      for (int index = lane.first_move; transfers.is_own(lane.task) && index < lane.end_move;
           ++index) {
        const TransferGraph::Move& move = transfers.moves[index];
        if (is_of_slices || move.times > 1) messages_each += move.end_port - move.first_target;
        if (!is_of_slices) count = std::max(count, move.times);
      }
    }
  }

  [[nodiscard]] SkippedRepeats leaving(int kept) const {
    return is_of_slices ? SkippedRepeats{.slices = count - kept}
                        : SkippedRepeats{.laps = count - kept};
  }
};

/// What each further repetition adds at least: the busiest connection's or link's time.
double growth_by_bandwidth(const TransferGraph& transfers, const Recording& shorter,
                           const Recording& longer) {
  double growth = 0;
  std::vector<double> loads(transfers.capacities.size());
  for (std::size_t index = 0; index < transfers.connections.size(); ++index) {
    const TransferGraph::Connection& connection = transfers.connections[index];
    if (!transfers.is_own(connection.source)) continue;
    growth = std::max(growth, longer.time_busy[index] - shorter.time_busy[index]);
    for (const auto [link, share] : transfers.uses_of(connection)) {
      loads[link] += share * (longer.bytes[index] - shorter.bytes[index]);
      growth = std::max(growth, loads[link] / transfers.capacities[link]);
    }
  }
  return growth;
}

/// `further` is how many times the difference between the two is still to come.
double extrapolate_time(const TransferGraph& transfers, const Repetition& repetition,
                        const Recording& shorter, const Recording& longer, double further) {
  const auto extended = [&](double before, double after) {
    return after + (further * (after - before));
  };
  double seconds = longer.seconds + (further * growth_by_bandwidth(transfers, shorter, longer));
  if (repetition.is_of_slices) return std::max(seconds, extended(shorter.seconds, longer.seconds));
  // In a few laps the last rank sees only the slowest stretch of a ring; in all of them each rank
  // sees the whole ring, as the mean rank does in a few.
  for (std::size_t strand = 0; strand < longer.mean_ends.size(); ++strand) {
    seconds = std::max(seconds, extended(shorter.mean_ends[strand], longer.mean_ends[strand]));
  }
  return seconds;
}

/// `made` has `kept` of the repetitions, and `shorter` half as many.
Recording extrapolate(const TransferGraph& transfers, const Repetition& repetition,
                      const Recording& shorter, Recording made, int kept) {
  const double further = 2.0 * (repetition.count - kept) / kept;
  const double seconds = extrapolate_time(transfers, repetition, shorter, made, further);
  const double stretch = seconds / made.seconds;
  for (std::size_t index = 0; index < made.bytes.size(); ++index) {
    double& bytes = made.bytes[index];
    const bool is_own = transfers.is_own(transfers.connections[index].source);
    bytes = is_own ? bytes + (further * (bytes - shorter.bytes[index])) : bytes * stretch;
  }
  // A short pipeline spends most of its time filling and draining.
  for (std::size_t link = 0; link < made.time_full.size(); ++link) {
    double& time = made.time_full[link];
    time = repetition.is_of_slices
               ? time + (further * std::max(0.0, time - shorter.time_full[link]))
               : time * stretch;
  }
  for (const auto part : {&CriticalPath::latency, &CriticalPath::bandwidth}) {
    for (int phase = 0; phase < kPhases; ++phase) {
      float& time = (made.critical_path.*part)[phase];
      time +=
          static_cast<float>(further) * std::max(0.0F, time - (shorter.critical_path.*part)[phase]);
    }
  }
  made.seconds = seconds;
  made.is_extrapolated = true;
  return made;
}

/// Plays twice as many repetitions each time, for as long as that is affordable.
Recording record(const TransferGraph& transfers, const SimulationOptions& options) {
  constexpr int kMinKept = 8;
  constexpr std::size_t kDefaultWorkForAMessage = 8;
  const Repetition repetition(transfers);
  const std::size_t most =
      repetition.is_of_slices ? options.max_work_on_slices : options.max_work_on_repeats;
  if (repetition.count <= 3 * kMinKept / 2 ||
      repetition.count * repetition.messages_each <= most / kDefaultWorkForAMessage) {
    return play(transfers, {});
  }
  Recording shorter = play(transfers, repetition.leaving(kMinKept / 2));
  for (int kept = kMinKept;; kept = std::min(2 * kept, repetition.count)) {
    Recording longer = play(transfers, repetition.leaving(kept));
    longer.work += shorter.work;
    if (kept == repetition.count) return longer;
    if (2 * longer.work > most)
      return extrapolate(transfers, repetition, shorter, std::move(longer), kept);
    shorter = std::move(longer);
  }
}

void split_phases(Outcome& outcome, const CriticalPath& critical_path) {
  double total = 0;
  for (int phase = 0; phase < kPhases; ++phase)
    total += critical_path.latency[phase] + critical_path.bandwidth[phase];
  for (int phase = 0; total > 0 && phase < kPhases; ++phase) {
    outcome.phases[phase] = {critical_path.latency[phase] / total * outcome.seconds,
                             critical_path.bandwidth[phase] / total * outcome.seconds};
  }
}

void rank_links(Outcome& outcome, const Network& network, const TransferGraph& transfers,
                const Recording& recording) {
  std::vector<LinkLoad>& loads = outcome.loads;
  for (std::size_t link = 0; link < transfers.network_links.size(); ++link) {
    loads.push_back({transfers.network_links[link], 0, 0,
                     std::min(recording.time_full[link], outcome.seconds)});
  }
  for (std::size_t index = 0; index < transfers.connections.size(); ++index) {
    const TransferGraph::Connection& connection = transfers.connections[index];
    const auto whose =
        transfers.is_own(connection.source) ? &LinkLoad::own_bytes : &LinkLoad::other_bytes;
    for (const auto [link, share] : transfers.uses_of(connection))
      loads[link].*whose += share * recording.bytes[index];
  }
  std::erase_if(loads, [](const LinkLoad& load) { return load.link == kNone; });
  if (loads.empty()) return;
  // The few laps that were played may have kept a link fuller than all of them could.
  for (LinkLoad& load : loads) {
    load.time_full =
        std::min(load.time_full, (load.own_bytes + load.other_bytes) / network.capacity(load.link));
  }

  constexpr double kAboutAsLong = 0.98;
  const double longest = std::ranges::max(loads, {}, &LinkLoad::time_full).time_full;
  const auto binds = [&](const LinkLoad& load) {
    return load.own_bytes > 0 && load.time_full >= kAboutAsLong * longest;
  };
  const auto rest = std::ranges::partition(loads, binds);
  outcome.bottlenecks = loads.size() - rest.size();
  std::ranges::sort(loads.begin(), rest.begin(), {}, [&](const LinkLoad& load) {
    return std::tuple(load.other_bytes == 0, network.kind(load.link), load.link);
  });
  std::ranges::sort(rest, {}, [&](const LinkLoad& load) {
    return std::tuple(load.own_bytes == 0,
                      -(load.own_bytes + load.other_bytes) / network.capacity(load.link),
                      load.link);
  });
}

std::vector<LinkUser> sharers_of(int link, const fabric::Cluster& cluster,
                                 const TransferGraph& transfers, const Recording& recording) {
  std::map<std::pair<bool, std::string>, LinkUser> by_name;
  for (std::size_t index = 0; index < transfers.connections.size(); ++index) {
    const TransferGraph::Connection& connection = transfers.connections[index];
    for (const auto [used, share] : transfers.uses_of(connection)) {
      if (transfers.network_links[used] != link) continue;
      const std::size_t source = connection.source;
      const std::size_t tasks = transfers.tasks.size();
      const std::string& name = source < tasks ? transfers.tasks[source].name
                                               : cluster.background_flows[source - tasks].name;
      const bool is_own = transfers.is_own(connection.source);
      LinkUser& sharer =
          by_name.try_emplace({is_own, name}, LinkUser{name, is_own, 0, 0}).first->second;
      ++sharer.connections;
      sharer.bytes += share * recording.bytes[index];
    }
  }
  std::vector<LinkUser> users;
  users.reserve(by_name.size());
  for (auto& [key, sharer] : by_name) users.push_back(std::move(sharer));
  std::ranges::stable_sort(users, std::greater{}, &LinkUser::bytes);
  return users;
}

}  // namespace

bool Outcome::is_latency_bound() const {
  double latency = 0;
  for (const Split& phase : phases) latency += phase.latency;
  return latency > seconds / 2 && !loads.empty() && loads.front().time_full < seconds / 2;
}

double Outcome::utilisation(const Network& network, const LinkLoad& load) const {
  const double bytes = load.own_bytes + load.other_bytes;
  return bytes > 0 ? std::min(1.0, bytes / network.capacity(load.link) / seconds) : 0;
}

Outcome simulate(Network& network, std::span<const Operation> tasks,
                 const SimulationOptions& options) {
  const TransferGraph transfers(network, tasks, options.seed);
  const Recording recording = record(transfers, options);
  Outcome outcome{.seconds = recording.seconds,
                  .is_extrapolated = recording.is_extrapolated,
                  .work = recording.work + (4 * (transfers.moves.size() + transfers.uses.size()))};
  split_phases(outcome, recording.critical_path);
  rank_links(outcome, network, transfers, recording);
  if (outcome.bottlenecks > 0) {
    outcome.users = sharers_of(outcome.loads.front().link, network.cluster(), transfers, recording);
  }
  return outcome;
}

}  // namespace ringway::simulate

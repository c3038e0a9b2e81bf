#include "explain/traces/diagnosis.hpp"

#include <cmath>
#include <tuple>

#include "base/errors.hpp"

namespace ringway::explain {
namespace {

/// A link that costs less than this share of the time is within the noise of TCP.
constexpr double kMinShare = 0.15;
/// Connections this near the usual rate were each limited by a host's link.
constexpr double kEven = 0.9;
/// A fix cannot save more than this share of a call, whatever the estimate.
constexpr double kMaxSaved = 0.999;
constexpr std::size_t kPlanningEffort = 300'000;

struct Sample {
  double seconds;
  double bytes;
  const Meeting* meeting;
};

/// A call takes as long as it does on the ranks that wait, which one late rank does not.
Sample sample_of(const Meeting& meeting) {
  std::vector<double> durations;
  double bytes = 0;
  for (const Visit& visit : meeting.visits) {
    durations.push_back(-visit.span.seconds());
    bytes = std::max(bytes, visit.call->bytes);
  }
  const bool is_rooted = has_root(meeting.visits.front().call->collective);
  return {-quantile(std::move(durations), is_rooted ? 0 : 0.5), bytes, &meeting};
}

std::vector<CallKind> kinds_of(const Timeline& timeline) {
  std::map<std::tuple<Collective, std::string_view, int>, std::vector<Sample>> by_kind;
  const auto add = [&](const RankTrace& rank, const TracedCall& call, const Sample& sample) {
    by_kind[{call.collective, rank.algorithms[call.algorithm], std::ilogb(sample.bytes + 1)}]
        .push_back(sample);
  };
  for (const Meeting& meeting : timeline.meetings) {
    const Visit& first = meeting.visits.front();
    if (!meeting.has_failed)
      add(timeline.trace->ranks.at(first.rank), *first.call, sample_of(meeting));
  }
  for (const auto& [rank, own] : timeline.trace->ranks) {
    for (const TracedCall& call : own.calls) {
      if (call.collective == Collective::receive && !call.has_failed)
        add(own, call, {call.span.seconds(), call.bytes, nullptr});
    }
  }
  std::vector<CallKind> kinds;
  for (auto& [key, samples] : by_kind) {
    std::ranges::sort(samples, {}, &Sample::seconds);
    const Sample& middle = samples[(samples.size() - 1) / 2];
    CallKind kind{std::get<0>(key), std::string(std::get<1>(key)),
                  middle.bytes,     samples.size(),
                  middle.seconds,   0,
                  middle.meeting};
    const double users =
        middle.meeting == nullptr ? static_cast<double>(timeline.trace->ranks.size()) : 1;
    for (const Sample& sample : samples) kind.total += sample.seconds / users;
    kinds.push_back(std::move(kind));
  }
  std::ranges::stable_sort(kinds, std::greater{}, &CallKind::total);
  return kinds;
}

double time_in_calls(const CommunicatorTrace& trace) {
  double most = 0;
  for (const auto& [rank, own] : trace.ranks) {
    std::vector<Span> spans;
    for (const TracedCall& call : own.calls) {
      if (!call.has_failed) spans.push_back(call.span);
    }
    most = std::max(most, seconds_in(united(std::move(spans))));
  }
  return most;
}

std::optional<FailedCall> find_failure(const Timeline& timeline) {
  const auto meeting = std::ranges::find(timeline.meetings, true, &Meeting::has_failed);
  if (meeting == timeline.meetings.end()) {
    for (const auto& [rank, own] : timeline.trace->ranks) {
      const auto call = std::ranges::find(own.calls, true, &TracedCall::has_failed);
      if (call != own.calls.end()) return FailedCall{&*call, {}, {}, call->span.seconds()};
    }
    return std::nullopt;
  }
  const auto signature = [](const Visit& visit) {
    const Collective collective = visit.call->collective;
    return std::pair{collective, has_blocks(collective) ? 0 : visit.call->bytes};
  };
  std::map<std::pair<Collective, double>, int> votes;
  for (const Visit& visit : meeting->visits) ++votes[signature(visit)];
  const Visit& usual = *std::ranges::max_element(
      meeting->visits, {}, [&](const Visit& it) { return votes[signature(it)]; });
  FailedCall failure{usual.call, {}, {}, 0};
  for (const Visit& visit : meeting->visits) {
    if (signature(visit) != signature(usual)) failure.odd.push_back(visit.rank);
    failure.seconds = std::max(failure.seconds, visit.span.seconds());
  }
  for (int rank = 0; rank < timeline.trace->size; ++rank) {
    if (!std::ranges::binary_search(meeting->visits, rank, {}, &Visit::rank))
      failure.absent.push_back(rank);
  }
  return failure;
}

class TraceAnalyser {
 public:
  TraceAnalyser(TraceDiagnosis& diagnosis, Rates rates)
      : it_(diagnosis),
        rates_(std::move(rates)),
        main_(it_.kinds.front()),
        punctual_(it_.total - (it_.lateness ? it_.lateness->exposed : 0)) {
    it_.reached = it_.usual = rates_.usual;
  }

  void run() {
    if (it_.fabric) {
      simulate();
      choose_yardstick(*it_.fabric);
    }
    examine_links();
    it_.doubt = doubt();
    if (it_.exposed() - unavoidable_ >= (1 - kSlowFraction) * it_.total) {
      it_.verdict = Verdict::slow;
    } else if (it_.doubt == Doubt::none) {
      it_.verdict = Verdict::healthy;
    }
  }

 private:
  void simulate() {
    const auto job = it_.fabric.value().job(main_.collective, main_.bytes, main_.algorithm);
    if (!job) return;
    try {
      it_.simulated = {*job, plan::run(it_.fabric.value().network(), *job)};
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // The job is past the simulator's limits, and the report says that it was not simulated.
    }
  }

  /// The simulated time over the measured one, had no rank been late.
  [[nodiscard]] double speed() const {
    const double late =
        it_.lateness && 2 * it_.lateness->calls >= main_.calls ? it_.lateness->usual : 0;
    return it_.simulated.value().result.outcome.seconds / std::max(main_.seconds - late, 1e-9);
  }

  /// The file's rate, unless no host reaches it even without a cut in the way. The hosts are then
  /// held against each other, and the rest is the whole network's fault.
  void choose_yardstick(const TracedFabric& fabric) {
    if (rates_.connections.empty()) return;
    const double capacity = fabric.usual_capacity();
    it_.usual = capacity;
    if (rates_.usual >= kSlowFraction * capacity) return;
    std::vector<double> near_rates;
    for (const Connection& connection : rates_.connections) {
      const bool crosses = std::ranges::any_of(
          fabric.route(connection.from, connection.to), [&](fabric::LinkUse use) {
            return fabric.network().kind(use.link) == simulate::Network::Kind::between_switches;
          });
      if (!crosses) near_rates.push_back(connection.seconds > 0 ? connection.rate() : capacity);
    }
    if (near_rates.empty() || quantile(near_rates, 0.75) >= kSlowFraction * capacity) return;
    it_.usual = std::max(rates_.usual, median(near_rates));
    network_share_ = 1 - (it_.usual / capacity);
  }

  void examine_links() {
    std::vector<int> foreseen;
    if (it_.simulated && speed() >= kSlowFraction) {
      const simulate::Outcome& outcome = it_.simulated->result.outcome;
      for (std::size_t at = 0; at < outcome.bottlenecks; ++at)
        foreseen.push_back(outcome.loads[at].link);
    }
    it_.bottleneck =
        find_bottleneck(rates_, it_.usual, it_.fabric ? &*it_.fabric : nullptr, foreseen);
    if (it_.bottleneck) cost(*it_.bottleneck, foreseen);
    const double on_wire = it_.usual > 0 ? rates_.most_bytes / it_.usual : 0;
    it_.network_cost = network_share_ * std::min(on_wire, punctual_ - it_.bottleneck_cost);
  }

  void cost(const Bottleneck& found, std::span<const int> foreseen) {
    // No fix makes the calls faster than their busiest port.
    const double most =
        std::min(punctual_ - (rates_.most_bytes / it_.usual), kMaxSaved * punctual_);
    it_.bottleneck_cost = std::min(found.lost, most);
    it_.is_foreseen = !found.links.empty() && std::ranges::count(foreseen, found.links.front()) > 0;
    if (it_.simulated && foreseen.empty() && network_share_ == 0 &&
        found.lost >= kMinShare / 2 * it_.total)
      it_.bottleneck_cost =
          std::min(most, std::max(found.lost, (1 - speed()) * main_.total * punctual_ / it_.total));
    if (it_.bottleneck_cost < kMinShare * punctual_) {
      it_.bottleneck.reset();
      it_.bottleneck_cost = 0;
      it_.is_foreseen = false;
    }
    if (!it_.is_foreseen || it_.bottleneck.value().kind != Bottleneck::Kind::cut) return;

    // A cut that the cluster was built with is no fault, unless a plan or less traffic would avoid
    // it.
    plan::Job job = it_.simulated.value().job;
    job.algorithm = Algorithm::automatic;
    const plan::Plan& plan = it_.simulated.value().plan.emplace(
        plan::make_plan(it_.fabric.value().network(), job, {}, kPlanningEffort));
    const simulate::Outcome& outcome = it_.simulated.value().result.outcome;
    if (std::ranges::all_of(outcome.users, &simulate::LinkUser::is_own) &&
        plan.best.outcome.seconds >= kSlowFraction * outcome.seconds) {
      unavoidable_ = it_.bottleneck_cost;
    }
  }

  /// Whether the connections that were waited for most each ran at about the usual rate. Where a
  /// host sends to many at once, no message shows a link's own rate.
  [[nodiscard]] bool has_yardstick() const {
    double even = 0;
    double alone = 0;
    double all = 0;
    for (const Connection& connection : rates_.connections) {
      all += connection.seconds;
      even += connection.rate() >= kEven * it_.usual ? connection.seconds : 0;
      alone += connection.reached >= it_.usual / 3 ? connection.seconds : 0;
    }
    return even >= kSlowFraction * all && alone >= kSlowFraction * all;
  }

  [[nodiscard]] Doubt doubt() const {
    if (it_.failure) return Doubt::failure;
    if (!it_.missing.empty()) return Doubt::missing_ranks;
    if (main_.example == nullptr) return Doubt::no_collective;
    if (it_.timeline->hosts.size() < 2) return Doubt::none;
    if (it_.simulated)
      return it_.bottleneck || speed() >= kSlowFraction ? Doubt::none : Doubt::unexplained;
    if (rates_.connections.empty()) return Doubt::short_messages;
    if (it_.fabric || it_.bottleneck) return Doubt::none;
    if (!rates_.have_several_peers()) return Doubt::one_way;
    return has_yardstick() ? Doubt::none : Doubt::no_yardstick;
  }

  TraceDiagnosis& it_;
  Rates rates_;
  const CallKind& main_;
  double punctual_;  // The time in calls, less lateness.
  double network_share_ = 0;
  double unavoidable_ = 0;
};

}  // namespace

TraceDiagnosis diagnose(const Timeline& timeline, const Ports& ports, const Occupation& occupation,
                        simulate::Network* network) {
  TraceDiagnosis diagnosis{.timeline = &timeline,
                           .kinds = kinds_of(timeline),
                           .total = time_in_calls(*timeline.trace),
                           .failure = find_failure(timeline)};
  if (network != nullptr) diagnosis.fabric.emplace(*network, timeline);
  for (int rank = 0; rank < timeline.trace->size; ++rank) {
    if (timeline.host_of[rank] < 0) diagnosis.missing.push_back(rank);
  }
  for (const CallKind& kind : diagnosis.kinds) diagnosis.calls += kind.calls;
  if (diagnosis.kinds.empty() || diagnosis.total <= 0) {
    diagnosis.doubt = diagnosis.failure ? Doubt::failure : Doubt::no_calls;
    return diagnosis;
  }
  diagnosis.lateness = find_lateness(timeline, occupation, diagnosis.total);
  if (auto& late = diagnosis.lateness)
    late->exposed = std::min(late->exposed, kMaxSaved * diagnosis.total);
  TraceAnalyser(diagnosis, measure_rates(timeline, ports)).run();
  return diagnosis;
}

}  // namespace ringway::explain

#include "explain/benchmarks/predictor.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include <fmt/format.h>

#include "nccl/model.hpp"
#include "schedule/direct.hpp"

namespace ringway::explain::benchmarks {
namespace {

/// On one switch, a few hosts load each link as many hosts do. Four is the smallest number at which
/// a double tree has a host with all its children.
constexpr int kSampleHosts = 4;
/// At this size, the time to fill a pipeline is negligible.
constexpr std::size_t kSteadyStateBytes = 4096 * kGiB;
/// A link with this fraction of the highest load counts as a bottleneck too.
constexpr double kEqualLoad = 0.999;

/// In a sendrecv, each rank sends to the next rank.
simulate::Operation sendrecv_operation(const ClusterModel& model, const plan::Job& job) {
  std::vector<simulate::RouteEnd> ends;
  const fabric::IntraHost* const intra_host = model.intra_host();
  for (const auto [host, ranks] : model.order) {
    for (int gpu = 0; gpu < ranks; ++gpu) {
      ends.push_back({host, intra_host, gpu,
                      intra_host == nullptr ? fabric::kNone : intra_host->gpus[gpu].own_net});
    }
  }
  const int ranks = job.ranks();
  const auto steps = [ranks](int me) {
    return std::vector<schedule::Step>{
        {{}, {schedule::kInput}, {schedule::message((me + 1) % ranks, schedule::Form::result)}},
        {{},
         {schedule::message((me + ranks - 1) % ranks, schedule::Form::result)},
         {schedule::kOutput}}};
  };
  return {.name = "this collective",
          .schedule = {.collective = Collective::send, .ranks = ranks, .steps = steps},
          .bytes = static_cast<double>(job.bytes),
          .end = [ends](int rank, int /*channel*/) { return ends[rank]; }};
}

/// Returns the factor by which the load of the bottleneck depends on the size of the job. It scales
/// a simulation of `kSampleHosts` up to the real job.
double load_factor(Collective collective, Algorithm algorithm, int ranks, int hosts) {
  if (schedule::is_always_direct(collective) && has_blocks(collective) && hosts > 1)
    return 1 - (1.0 / hosts);
  return algorithm == Algorithm::ring ? bus_factor(collective, ranks) : 1;
}

/// Counts the hops on the longest path as NCCL's own tuner does, and prices them for each protocol.
std::vector<Curve::ProtocolCost> nccl_protocols(const JobConfig& job, const Run& run,
                                                const ClusterModel& model, Algorithm algorithm,
                                                int domains) {
  const Collective collective = job.collective.value_or(Collective::all_reduce);
  const int ring_passes = collective == Collective::all_reduce ? 2 : 1;
  int network_hops = ring_passes * (domains - 1);
  int local_hops = (ring_passes * (job.ranks - 1)) - network_hops;
  double fixed = kLaunchSeconds * (run.gpus_per_thread - 1);
  if (schedule::is_always_direct(collective)) {
    network_hops = domains > 1 ? 1 : 0;
    local_hops = 1;
  } else if (algorithm != Algorithm::ring) {
    const bool by_nvswitch = algorithm != Algorithm::tree && !model.intra_host()->heads.empty();
    network_hops = algorithm == kInSwitch ? 2 : 2 * static_cast<int>(std::bit_width(domains - 1U));
    local_hops = by_nvswitch ? 0 : 2 * ((job.ranks / domains) - 1);
    fixed += by_nvswitch ? kNvlsSeconds : 0;
  }
  const double extra = run.info.provider == "efa" ? kEfaSeconds : 0;
  std::vector<Curve::ProtocolCost> costs;
  costs.reserve(kProtocols.size());
  for (const Protocol& protocol : kProtocols) {
    const double local_hop = model.has_gpu_links ? protocol.nvlink_hop : protocol.pcie_hop;
    costs.push_back({fixed + protocol.base_latency + (local_hops * local_hop) +
                         (network_hops * (protocol.network_hop + extra)),
                     protocol.efficiency});
  }
  return costs;
}

Technology bottleneck_technology(const Simulation& simulation) {
  const int link = simulation.bottleneck().link;
  if (simulation.network.kind(link) != simulate::Network::Kind::in_host) return Technology::network;
  const fabric::IntraHost* const intra_host = simulation.model.intra_host();
  const auto is_bottleneck = [&](const fabric::IntraHostLink& inner) {
    return inner.joins_gpus && inner.capacity == simulation.network.capacity(link);
  };
  return intra_host != nullptr && std::ranges::any_of(intra_host->links, is_bottleneck)
             ? simulation.model.between_gpus
             : Technology::pcie;
}

}  // namespace

Simulation::Simulation(ClusterModel cluster_model, Collective collective, Algorithm algorithm,
                       std::size_t bytes)
    : model(std::move(cluster_model)),
      network(model.cluster, {}),
      job{collective, bytes, model.order, algorithm} {
  job.model = &nccl::model();
  if (job.collective == Collective::send) {
    const simulate::Operation operation = sendrecv_operation(model, job);
    outcome = simulate::simulate(network, {&operation, 1}, kQuickSimulation);
  } else {
    plan::Result result =
        plan::run(network, job,
                  model.intra_host() != nullptr ? kQuickSimulation : simulate::SimulationOptions{});
    job.algorithm = result.algorithm;
    outcome = std::move(result.outcome);
  }
}

bool Simulation::has_background_traffic() const {
  return !model.cluster.background_flows.empty() || !model.cluster.background_collectives.empty();
}

const simulate::LinkLoad& Simulation::bottleneck() const {
  if (has_background_traffic()) return outcome.loads.front();
  // Among links with equal loads, the simulator lists the most informative one first.
  const auto seconds = [&](const simulate::LinkLoad& load) {
    return load.own_bytes / network.capacity(load.link);
  };
  const double longest = seconds(std::ranges::max(outcome.loads, {}, seconds));
  return *std::ranges::find_if(
      outcome.loads, [&](const auto& load) { return seconds(load) >= kEqualLoad * longest; });
}

double Simulation::steady_seconds() const {
  if (has_background_traffic()) return outcome.seconds;
  const simulate::LinkLoad& load = bottleneck();
  return load.own_bytes / network.capacity(load.link);
}

simulate::Outcome Simulation::steady_outcome() const {
  simulate::Outcome steady = outcome;
  steady.seconds = steady_seconds();
  const auto others = std::ranges::stable_partition(steady.loads, [&](const auto& load) {
    return load.own_bytes >= kEqualLoad * steady.seconds * network.capacity(load.link);
  });
  steady.bottlenecks = steady.loads.size() - others.size();
  return steady;
}

double Curve::seconds(std::size_t bytes) const {
  double best = std::numeric_limits<double>::infinity();
  for (const auto [latency, efficiency] : protocols)
    best = std::min(best, latency + (seconds_per_byte * static_cast<double>(bytes) / efficiency));
  return best;
}

std::shared_ptr<const Simulation> Predictor::simulation(const JobConfig& job,
                                                        const Hardware& hardware,
                                                        Algorithm algorithm, std::size_t bytes,
                                                        int max_hosts) {
  std::shared_ptr<const Simulation>& cached = cache_[fmt::format(
      "{} {} {} {} {} {} {} {} {} {} {} {} {}", job.name, job.hosts, job.gpus_per_host,
      job.busy_gpus_per_host, hardware.gpu != nullptr ? hardware.gpu->name : "",
      hardware.network.ports, hardware.network.line_rate.bits_per_second(), hardware.domain_hosts,
      hardware.gpu_link_fraction, name_of(algorithm), bytes, max_hosts,
      fmt::join(job.host_names, " "))];
  if (cached) return cached;
  ClusterModel model = builder_.build(job, hardware, algorithm, max_hosts);
  const bool lacks_nvls = model.intra_host() == nullptr || model.intra_host()->heads.empty() ||
                          model.order.front().ranks <= 2;
  if (algorithm == kNvls && lacks_nvls) return nullptr;
  return cached = std::make_shared<const Simulation>(
             std::move(model), job.collective.value_or(Collective::all_reduce), algorithm, bytes);
}

std::optional<Curve> Predictor::curve(const Measurement& measurement, const Hardware& hardware,
                                      Algorithm algorithm) {
  JobConfig job = measurement.job;
  // Without a cluster file the names do not matter, and jobs on other hosts can use the same entry.
  if (overrides_.cluster == nullptr) job.host_names.clear();
  const bool is_nccl = hardware.gpu != nullptr;
  // A background collective has a size of its own, and would vanish beside `kSteadyStateBytes`.
  const bool has_background_collectives =
      overrides_.cluster != nullptr && !overrides_.cluster->background_collectives.empty();
  const std::size_t bytes =
      is_nccl && !has_background_collectives ? kSteadyStateBytes : measurement.largest().bytes;

  const std::shared_ptr<const Simulation> large =
      simulation(job, hardware, algorithm, bytes, is_nccl ? kSampleHosts : kMaxRanks);
  if (!large || large->outcome.loads.empty()) return std::nullopt;
  Curve curve{.algorithm = large->job.algorithm,
              .technology = bottleneck_technology(*large),
              .simulation = large};
  if (!is_nccl) {
    constexpr std::size_t kTinyBytes = 8;
    const double latency =
        simulation(job, hardware, algorithm, kTinyBytes, kMaxRanks)->outcome.seconds;
    curve.protocols = {{latency, 1}};
    curve.seconds_per_byte =
        std::max(0.0, large->outcome.seconds - latency) / static_cast<double>(bytes);
    return curve;
  }
  const int domains = static_cast<int>(divide_up(job.hosts, hardware.domain_hosts));
  curve.protocols = nccl_protocols(job, *measurement.run, large->model, algorithm, domains);
  curve.seconds_per_byte = large->steady_seconds() / static_cast<double>(bytes) *
                           load_factor(large->job.collective, algorithm, job.ranks, domains) /
                           load_factor(large->job.collective, algorithm, large->job.ranks(),
                                       static_cast<int>(large->job.order.size()));
  return curve;
}

std::shared_ptr<const Simulation> Predictor::full_simulation(const Measurement& measurement,
                                                             const Hardware& hardware,
                                                             Algorithm algorithm) {
  const JobConfig& job = measurement.job;
  // An all-to-all has a transfer for every pair of ranks, so it needs a lower limit.
  const int max_ranks = job.collective == Collective::all_to_all ? 256 : 4096;
  return simulation(job, hardware, algorithm, measurement.largest().bytes,
                    std::max(2, max_ranks / (job.gpus_per_host * hardware.domain_hosts)));
}

}  // namespace ringway::explain::benchmarks

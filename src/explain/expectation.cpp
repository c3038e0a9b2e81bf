#include "explain/expectation.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include <fmt/format.h>

#include "nccl/model.hpp"
#include "schedule/direct.hpp"

namespace ringway::explain {
namespace {

/// On one switch, a few hosts load each link as many do. From four on, a double tree has hosts with
/// all their children.
constexpr int kSampleHosts = 4;
/// Long enough that filling a pipeline takes no time to speak of.
constexpr std::size_t kEndless = 4096 * kGiB;

/// Each rank sends to the next.
simulate::Operation sendrecv_task(const Site& site, const plan::Job& job) {
  std::vector<simulate::RouteEnd> ends;
  for (const auto [host, ranks] : site.order) {
    for (int gpu = 0; gpu < ranks; ++gpu) {
      const fabric::IntraHost* const intra_host = site.intra_host();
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

/// What the busiest link carries of each byte, as far as that depends on the size of the job.
double load_factor(Collective collective, Algorithm algorithm, int ranks, int hosts) {
  if (schedule::is_always_direct(collective) && has_blocks(collective) && hosts > 1)
    return 1 - (1.0 / hosts);
  return algorithm == Algorithm::ring ? bus_factor(collective, ranks) : 1;
}

/// The hops on the longest path, counted as NCCL's own model counts them.
std::vector<Curve::Start> nccl_starts(const Setting& setting, const Run& run, const Site& site,
                                      Algorithm algorithm, int islands) {
  const Collective collective = setting.collective.value_or(Collective::all_reduce);
  const int laps = collective == Collective::all_reduce ? 2 : 1;
  const int each = setting.ranks / islands;
  int between = laps * (islands - 1);
  int intra_host = (laps * (setting.ranks - 1)) - between;
  double fixed = kLaunchSeconds * (run.gpus_per_thread - 1);
  if (schedule::is_always_direct(collective)) {
    between = islands > 1 ? 1 : 0;
    intra_host = 1;
  } else if (algorithm != Algorithm::ring) {
    const bool by_nvswitch = algorithm != Algorithm::tree && !site.intra_host()->heads.empty();
    between = algorithm == kInSwitch ? 2 : 2 * static_cast<int>(std::bit_width(islands - 1U));
    intra_host = by_nvswitch ? 0 : 2 * (each - 1);
    fixed += by_nvswitch ? kNvlsSeconds : 0;
  }
  const double slower = run.info.provider == "efa" ? kEfaSeconds : 0;
  std::vector<Curve::Start> starts;
  starts.reserve(kProtocols.size());
  for (const Protocol& protocol : kProtocols) {
    const double hop = site.has_gpu_links ? protocol.over_nvlink : protocol.over_pcie;
    starts.push_back(
        {fixed + protocol.start + (intra_host * hop) + (between * (protocol.over_network + slower)),
         protocol.share});
  }
  return starts;
}

Technology binding_technology(const Scene& scene) {
  const int link = scene.busiest().link;
  if (scene.network.kind(link) != simulate::Network::Kind::in_host) return Technology::network;
  const fabric::IntraHost* const intra_host = scene.site.intra_host();
  const auto binds = [&](const fabric::IntraHostLink& inner) {
    return inner.joins_gpus && inner.capacity == scene.network.capacity(link);
  };
  return intra_host != nullptr && std::ranges::any_of(intra_host->links, binds)
             ? scene.site.between_gpus
             : Technology::pcie;
}

}  // namespace

Scene::Scene(Site its_site, const Setting& setting, Algorithm algorithm, std::size_t bytes)
    : site(std::move(its_site)),
      network(site.cluster, {}),
      job{setting.collective.value_or(Collective::all_reduce), bytes, site.order, algorithm} {
  job.model = &nccl::model();
  if (job.collective == Collective::send) {
    const simulate::Operation task = sendrecv_task(site, job);
    outcome = simulate::simulate(network, {&task, 1}, kQuick);
  } else {
    plan::Result result = plan::run(
        network, job, site.intra_host() != nullptr ? kQuick : simulate::SimulationOptions{});
    job.algorithm = result.algorithm;
    outcome = std::move(result.outcome);
  }
}

bool Scene::is_shared() const {
  return !site.cluster.background_flows.empty() || !site.cluster.background_collectives.empty();
}

const simulate::LinkLoad& Scene::busiest() const {
  if (is_shared()) return outcome.loads.front();
  // Of links that are loaded alike, the simulator's order names the most telling first.
  const auto seconds = [&](const simulate::LinkLoad& load) {
    return load.own_bytes / network.capacity(load.link);
  };
  const double most = seconds(std::ranges::max(outcome.loads, {}, seconds));
  return *std::ranges::find_if(outcome.loads,
                               [&](const auto& load) { return seconds(load) >= 0.999 * most; });
}

double Scene::steady_seconds() const {
  return is_shared() ? outcome.seconds : busiest().own_bytes / network.capacity(busiest().link);
}

double Curve::seconds(std::size_t bytes) const {
  double least = std::numeric_limits<double>::infinity();
  for (const auto [start, share] : starts)
    least = std::min(least, start + (seconds_a_byte * static_cast<double>(bytes) / share));
  return least;
}

std::shared_ptr<const Scene> Expectations::scene(const Setting& setting, const Hardware& hardware,
                                                 Algorithm algorithm, std::size_t bytes,
                                                 int most_hosts) {
  std::shared_ptr<const Scene>& made = scenes_[fmt::format(
      "{} {} {} {} {} {} {} {} {} {} {} {} {}", setting.name, setting.hosts, setting.gpus_per_host,
      setting.busy_gpus_per_host, hardware.gpu != nullptr ? hardware.gpu->name : "",
      hardware.network.ports, hardware.network.line_rate.bits_per_second(), hardware.domain_hosts,
      hardware.inside_share, name_of(algorithm), bytes, most_hosts,
      fmt::join(setting.host_names, " "))];
  if (made) return made;
  Site site = sites_.build(setting, hardware, algorithm, most_hosts);
  const bool lacks_nvls = site.intra_host() == nullptr || site.intra_host()->heads.empty() ||
                          site.order.front().ranks <= 2;
  if (algorithm == kNvls && lacks_nvls) return nullptr;
  return made = std::make_shared<const Scene>(std::move(site), setting, algorithm, bytes);
}

std::optional<Curve> Expectations::curve(Setting setting, const Run& run, const Hardware& hardware,
                                         Algorithm algorithm, std::size_t bytes) {
  const bool is_nccl = hardware.gpu != nullptr;
  if (given_.cluster == nullptr)
    setting.host_names.clear();  // So that other hosts share the scene.
  // Another job's collective has a size of its own, which an endless one would dwarf.
  const bool has_rivals =
      given_.cluster != nullptr && !given_.cluster->background_collectives.empty();
  const std::size_t played = is_nccl && !has_rivals ? kEndless : bytes;
  Curve made{
      .algorithm = algorithm,
      .scene = scene(setting, hardware, algorithm, played, is_nccl ? kSampleHosts : kMaxRanks)};
  if (!made.scene || made.scene->outcome.loads.empty()) return std::nullopt;
  const Scene& large = *made.scene;
  made.algorithm = large.job.algorithm;
  made.technology = binding_technology(large);
  if (!is_nccl) {
    const double start = scene(setting, hardware, algorithm, 8, kMaxRanks)->outcome.seconds;
    made.starts = {{start, 1}};
    made.seconds_a_byte =
        std::max(0.0, large.outcome.seconds - start) / static_cast<double>(played);
    return made;
  }
  const int islands = static_cast<int>(divide_up(setting.hosts, hardware.domain_hosts));
  made.starts = nccl_starts(setting, run, large.site, algorithm, islands);
  made.seconds_a_byte = large.steady_seconds() / static_cast<double>(played) *
                        load_factor(large.job.collective, algorithm, setting.ranks, islands) /
                        load_factor(large.job.collective, algorithm, large.job.ranks(),
                                    static_cast<int>(large.job.order.size()));
  return made;
}

std::shared_ptr<const Scene> Expectations::whole_scene(const Setting& setting,
                                                       const Hardware& hardware,
                                                       Algorithm algorithm, std::size_t bytes) {
  const int most_ranks = setting.collective == Collective::all_to_all ? 256 : 4096;
  return scene(setting, hardware, algorithm, bytes,
               std::max(2, most_ranks / (setting.gpus_per_host * hardware.domain_hosts)));
}

}  // namespace ringway::explain

#include "explain/expectation.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include <fmt/format.h>

#include "schedule/direct.hpp"

namespace ringway::explain {
namespace {

using plan::Way;

/// On one switch, a few hosts load each link as many do. From four on, a double tree has hosts with
/// all their children.
constexpr int kSampleHosts = 4;
/// Long enough that filling a pipeline takes no time to speak of.
constexpr std::size_t kEndless = 4096 * kGiB;

/// Each rank sends to the next.
simulate::Task sendrecv_task(const Site& site, const plan::Job& job) {
  std::vector<simulate::End> ends;
  for (const auto [host, ranks] : site.order) {
    for (int gpu = 0; gpu < ranks; ++gpu) {
      const fabric::Inside* const inside = site.inside();
      ends.push_back(
          {host, inside, gpu, inside == nullptr ? fabric::kNone : inside->gpus[gpu].own_net});
    }
  }
  const int ranks = job.ranks();
  const auto steps = [ranks](int me) {
    return std::vector<Step>{{{}, {kInput}, {message((me + 1) % ranks, Form::result)}},
                             {{}, {message((me + ranks - 1) % ranks, Form::result)}, {kOutput}}};
  };
  return {.name = "this collective",
          .schedule = {.collective = Collective::send, .ranks = ranks, .steps = steps},
          .bytes = static_cast<double>(job.bytes),
          .end = [ends](int rank, int /*channel*/) { return ends[rank]; }};
}

/// What the busiest link carries of each byte, as far as that depends on the size of the job.
double load_factor(Collective collective, Way way, int ranks, int hosts) {
  if (is_always_direct(collective) && has_shares(collective) && hosts > 1) return 1 - (1.0 / hosts);
  return way == Way::ring ? bus_factor(collective, ranks) : 1;
}

/// The hops on the longest path, counted as NCCL's own model counts them.
std::vector<Curve::Start> nccl_starts(const Setting& setting, const Run& run, const Site& site,
                                      Way way, int islands) {
  const Collective collective = setting.collective.value_or(Collective::all_reduce);
  const int laps = collective == Collective::all_reduce ? 2 : 1;
  const int each = setting.ranks / islands;
  int between = laps * (islands - 1);
  int inside = (laps * (setting.ranks - 1)) - between;
  double fixed = kLaunchSeconds * (run.gpus_per_thread - 1);
  if (is_always_direct(collective)) {
    between = islands > 1 ? 1 : 0;
    inside = 1;
  } else if (way != Way::ring) {
    const bool by_nvswitch = way != Way::tree && !site.inside()->heads.empty();
    between = way == Way::in_switch ? 2 : 2 * static_cast<int>(std::bit_width(islands - 1U));
    inside = by_nvswitch ? 0 : 2 * (each - 1);
    fixed += by_nvswitch ? kNvlsSeconds : 0;
  }
  const double slower = run.info.provider == "efa" ? kEfaSeconds : 0;
  std::vector<Curve::Start> starts;
  starts.reserve(kProtocols.size());
  for (const Protocol& protocol : kProtocols) {
    const double hop = site.has_gpu_links ? protocol.over_nvlink : protocol.over_pcie;
    starts.push_back(
        {fixed + protocol.start + (inside * hop) + (between * (protocol.over_network + slower)),
         protocol.share});
  }
  return starts;
}

Technology binding_technology(const Scene& scene) {
  const int link = scene.busiest().link;
  if (scene.network.kind(link) != simulate::Network::Kind::in_host) return Technology::network;
  const fabric::Inside* const inside = scene.site.inside();
  const auto binds = [&](const fabric::Inside::Link& inner) {
    return inner.joins_gpus && inner.capacity == scene.network.capacity(link);
  };
  return inside != nullptr && std::ranges::any_of(inside->links, binds) ? scene.site.between_gpus
                                                                        : Technology::pcie;
}

}  // namespace

Scene::Scene(Site its_site, const Setting& setting, Way way, std::size_t bytes)
    : site(std::move(its_site)),
      network(site.cluster, {}),
      job{setting.collective.value_or(Collective::all_reduce), bytes, site.order, way} {
  if (job.collective == Collective::send) {
    const simulate::Task task = sendrecv_task(site, job);
    outcome = simulate::simulate(network, {&task, 1}, kQuick);
  } else {
    plan::Result result =
        plan::run(network, job, site.inside() != nullptr ? kQuick : simulate::Manner{});
    job.way = result.way;
    outcome = std::move(result.outcome);
  }
}

bool Scene::is_shared() const {
  return !site.cluster.streams.empty() || !site.cluster.rivals.empty();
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
                                                 Way way, std::size_t bytes, int most_hosts) {
  std::shared_ptr<const Scene>& made = scenes_[fmt::format(
      "{} {} {} {} {} {} {} {} {} {} {} {} {}", setting.name, setting.hosts, setting.gpus_per_host,
      setting.busy_gpus_per_host, hardware.gpu != nullptr ? hardware.gpu->name : "",
      hardware.network.ports, hardware.network.line_rate.bits_per_second(), hardware.domain_hosts,
      hardware.inside_share, name_of(way), bytes, most_hosts, fmt::join(setting.host_names, " "))];
  if (made) return made;
  Site site = sites_.build(setting, hardware, way, most_hosts);
  const bool lacks_nvls =
      site.inside() == nullptr || site.inside()->heads.empty() || site.order.front().ranks <= 2;
  if (way == Way::nvls && lacks_nvls) return nullptr;
  return made = std::make_shared<const Scene>(std::move(site), setting, way, bytes);
}

std::optional<Curve> Expectations::curve(Setting setting, const Run& run, const Hardware& hardware,
                                         Way way, std::size_t bytes) {
  const bool is_nccl = hardware.gpu != nullptr;
  if (given_.cluster == nullptr)
    setting.host_names.clear();  // So that other hosts share the scene.
  // Another job's collective has a size of its own, which an endless one would dwarf.
  const bool has_rivals = given_.cluster != nullptr && !given_.cluster->rivals.empty();
  const std::size_t played = is_nccl && !has_rivals ? kEndless : bytes;
  Curve made{.way = way,
             .scene = scene(setting, hardware, way, played, is_nccl ? kSampleHosts : kMostRanks)};
  if (!made.scene || made.scene->outcome.loads.empty()) return std::nullopt;
  const Scene& large = *made.scene;
  made.way = large.job.way;
  made.technology = binding_technology(large);
  if (!is_nccl) {
    const double start = scene(setting, hardware, way, 8, kMostRanks)->outcome.seconds;
    made.starts = {{start, 1}};
    made.seconds_a_byte =
        std::max(0.0, large.outcome.seconds - start) / static_cast<double>(played);
    return made;
  }
  const int islands = static_cast<int>(divide_up(setting.hosts, hardware.domain_hosts));
  made.starts = nccl_starts(setting, run, large.site, way, islands);
  made.seconds_a_byte = large.steady_seconds() / static_cast<double>(played) *
                        load_factor(large.job.collective, way, setting.ranks, islands) /
                        load_factor(large.job.collective, way, large.job.ranks(),
                                    static_cast<int>(large.job.order.size()));
  return made;
}

std::shared_ptr<const Scene> Expectations::whole_scene(const Setting& setting,
                                                       const Hardware& hardware, Way way,
                                                       std::size_t bytes) {
  const int most_ranks = setting.collective == Collective::all_to_all ? 256 : 4096;
  return scene(setting, hardware, way, bytes,
               std::max(2, most_ranks / (setting.gpus_per_host * hardware.domain_hosts)));
}

}  // namespace ringway::explain

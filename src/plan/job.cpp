#include "plan/job.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/text_file.hpp"
#include "plan/choice.hpp"
#include "plan/group.hpp"
#include "schedule/direct.hpp"

namespace ringway::plan {
namespace {

using simulate::Operation;
using simulate::RouteEnd;

constexpr int kMaxRanks = 65536;
/// Beyond it, a step for every peer never pays.
constexpr int kMaxDirectRanks = 32;

Group group_of(const fabric::Cluster& cluster, const Job& job, int index) {
  Group group;
  int in_job = 0;
  int in_group = 0;
  for (const auto [host, ranks] : job.order) {
    const auto& intra_host = job.order.size() > 1 ? cluster.hosts[host].intra_host
                                                  : cluster.hosts[host].intra_host_alone;
    HostPart site{host, intra_host.get(), in_group, {}};
    for (int local = (index - (in_job % job.groups) + job.groups) % job.groups; local < ranks;
         local += job.groups) {
      site.locals.push_back(local);
      ++in_group;
    }
    in_job += ranks;
    if (!site.locals.empty()) group.push_back(std::move(site));
  }
  return group;
}

schedule::Placement placement_of(const Group& group) {
  std::vector<int> labels;
  for (const HostPart& site : group)
    labels.insert(labels.end(), site.locals.size(), site.first_rank);
  return schedule::Placement::from_labels(labels);
}

SelectionInputs conditions_of(const schedule::Placement& placement, const Job& job) {
  return {.placement = &placement,
          .shared_memory = job.shares_memory,
          .widens = job.widening > 1,
          .forced = job.algorithm};
}

Operation library_task(const Group& group, const Job& job) {
  constexpr std::size_t kDefaultCache = kMiB;
  const auto placement = std::make_shared<const schedule::Placement>(placement_of(group));
  const SelectionInputs inputs = conditions_of(*placement, job);
  const schedule::Method method = choose_method(job.collective, job.bytes, inputs);
  Operation task{.name = "",
                 .schedule = schedule::make_schedule(job.collective, method, placement),
                 .bytes = static_cast<double>(job.bytes),
                 .widening = job.widening,
                 .end = [ends = ends_of(group)](int rank, int /*channel*/) { return ends[rank]; }};
  const schedule::Shape shape = task.schedule.shape;
  // Slices matter where some ranks can run ahead of others, as those beyond a power of two do.
  const bool doubles = method.pattern == Algorithm::halving_doubling ||
                       method.pattern == Algorithm::recursive_doubling;
  const unsigned members = method.two_level ? placement->hosts() : placement->ranks();
  if (shape.max_lag > 0 || has_root(job.collective) || (doubles && !std::has_single_bit(members))) {
    const std::size_t message =
        job.chunk_bytes > 0 ? job.chunk_bytes : choose_message_bytes(inputs, kDefaultCache);
    task.slices = count_slices(task.bytes * job.widening / shape.pieces,
                               static_cast<double>(schedule::max_chunk_bytes(shape, message)));
  }
  return task;
}

void add_tasks(std::vector<Operation>& tasks, simulate::Network& network, const Job& job) {
  if (job.ranks() > kMaxRanks)
    throw_invalid("a job has at most {} ranks, not {}", kMaxRanks, job.ranks());
  if (job.ranks() % job.groups != 0)
    throw_invalid("{} ranks do not make {} equal groups", job.ranks(), job.groups);
  const bool on_gpus = has_gpus(network.cluster(), job);
  Algorithm algorithm = job.algorithm;
  if (on_gpus && algorithm == Algorithm::automatic) algorithm = Algorithm::ring;
  if (on_gpus && algorithm == Algorithm::tree && job.collective == Collective::all_reduce)
    algorithm = kDoubleTree;
  const bool has_rings = algorithm == Algorithm::ring && (on_gpus || job.channels > 0) &&
                         !schedule::is_always_direct(job.collective);
  if (job.channels > 0 && !has_rings && algorithm < kDoubleTree) {
    throw_invalid("only NCCL's ring, double-tree, nvls and in-switch have channels");
  }
  if (job.model == nullptr && (has_rings || is_nccl_only(algorithm))) {
    throw_invalid("{} needs NCCL's model, which the library does not have", name_of(algorithm));
  }
  for (int index = 0; index < job.groups; ++index) {
    const Group group = group_of(network.cluster(), job, index);
    tasks.push_back(has_rings || algorithm >= kDoubleTree
                        ? job.model->task(network, group, job, algorithm)
                        : library_task(group, job));
    tasks.back().name = job.groups == 1 ? "this collective" : "this job's groups";
  }
}

Algorithm library_choice(const fabric::Cluster& cluster, const Job& job) {
  if (schedule::is_always_direct(job.collective)) return Algorithm::direct;
  const schedule::Placement placement = placement_of(group_of(cluster, job, 0));
  const schedule::Method method =
      choose_method(job.collective, job.bytes, conditions_of(placement, job));
  if (method.two_level) return Algorithm::two_level;
  const bool is_direct =
      method.pattern == Algorithm::one_shot || method.pattern == Algorithm::two_shot;
  return is_direct ? Algorithm::direct : method.pattern;
}

}  // namespace

HostOrder host_order_of(const fabric::Cluster& cluster, const std::vector<int>& hosts) {
  HostOrder order;
  std::vector<bool> is_listed(cluster.hosts.size());
  for (const int index : hosts) {
    const fabric::Host& host = cluster.hosts[index];
    if (is_listed[index]) throw_invalid("{} is listed twice", host.name);
    if (host.ranks == 0) throw_invalid("{} has no rank, by line {}", host.name, host.line);
    is_listed[index] = true;
    order.push_back({index, host.ranks});
  }
  cluster.require_connected(hosts);
  return order;
}

int Job::ranks() const {
  int total = 0;
  for (const JobHost& member : order) total += member.ranks;
  return total;
}

bool has_gpus(const fabric::Cluster& cluster, const Job& job) {
  return std::ranges::any_of(job.order, [&](const JobHost& member) {
    return cluster.hosts[member.host].intra_host != nullptr;
  });
}

std::vector<RouteEnd> ends_of(const Group& group) {
  std::vector<RouteEnd> ends;
  for (const HostPart& site : group) {
    for (const int local : site.locals) {
      ends.push_back(
          {site.host, site.intra_host, local,
           site.intra_host == nullptr ? fabric::kNone : site.intra_host->gpus[local].own_net});
    }
  }
  return ends;
}

int count_slices(double bytes, double longest) {
  return static_cast<int>(std::clamp(std::ceil(bytes / std::max(1.0, longest)), 1.0, 1e9));
}

std::vector<Operation> operations_of(simulate::Network& network, const Job& job) {
  std::vector<Operation> tasks;
  add_tasks(tasks, network, job);
  for (const fabric::BackgroundCollective& background : network.cluster().background_collectives) {
    with_error_context(fmt::format("line {}", background.line), [&] {
      Job other{background.collective,
                background.bytes,
                {},
                parse_name<Algorithm>("the algorithm", background.algorithm,
                                      simulated_algorithm_names())};
      other.model = job.model;
      for (const int host : background.hosts) {
        const fabric::Host& it = network.cluster().hosts[host];
        other.order.push_back({host, it.intra_host ? static_cast<int>(it.intra_host->gpus.size())
                                                   : std::max(1, it.ranks)});
      }
      std::vector<int> sorted = background.hosts;
      std::ranges::sort(sorted);
      if (other.ranks() < 2 || std::ranges::adjacent_find(sorted) != sorted.end()) {
        throw_invalid("a collective needs two ranks or more, and each of its hosts once");
      }
      add_tasks(tasks, network, other);
    });
    tasks.back().name = background.name;
    tasks.back().is_background = true;
  }
  return tasks;
}

std::vector<Algorithm> candidate_algorithms(const fabric::Cluster& cluster, const Job& job) {
  if (schedule::is_always_direct(job.collective)) return {Algorithm::direct};
  std::vector algorithms{Algorithm::ring};
  if (has_gpus(cluster, job) || job.channels > 0) {
    if (job.collective != Collective::all_reduce) return algorithms;
    algorithms.push_back(has_gpus(cluster, job) ? Algorithm::tree : kDoubleTree);
    const Group group = group_of(cluster, job, 0);
    const auto has_nvls = [](const HostPart& site) {
      return site.intra_host != nullptr && !site.intra_host->heads.empty() &&
             site.locals.size() > 2;
    };
    if (std::ranges::all_of(group, has_nvls)) algorithms.push_back(kNvls);
    return algorithms;
  }
  algorithms.insert(algorithms.end(), {Algorithm::halving_doubling, Algorithm::tree});
  if (!has_blocks(job.collective) && !has_root(job.collective))
    algorithms.push_back(Algorithm::recursive_doubling);
  if (job.ranks() / job.groups <= kMaxDirectRanks) algorithms.push_back(Algorithm::direct);
  if (job.shares_memory && job.ranks() > std::ssize(job.order))
    algorithms.push_back(Algorithm::two_level);
  return algorithms;
}

Result run(simulate::Network& network, const Job& job, const simulate::SimulationOptions& options) {
  std::vector algorithms{job.algorithm};
  if (job.algorithm == Algorithm::automatic) {
    const fabric::Cluster& cluster = network.cluster();
    algorithms = has_gpus(cluster, job) || job.channels > 0
                     ? candidate_algorithms(cluster, job)
                     : std::vector{library_choice(cluster, job)};
  }
  std::vector<Result> results;
  for (Job definite = job; const Algorithm algorithm : algorithms) {
    definite.algorithm = algorithm;
    results.push_back({schedule::is_always_direct(job.collective) ? Algorithm::direct : algorithm,
                       simulate::simulate(network, operations_of(network, definite), options)});
  }
  return std::move(*std::ranges::min_element(
      results, {}, [](const Result& result) { return result.outcome.seconds; }));
}

}  // namespace ringway::plan

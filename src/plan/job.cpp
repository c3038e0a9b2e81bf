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

using simulate::End;
using simulate::Task;

static_assert(static_cast<int>(Way::recursive_doubling) ==
              static_cast<int>(Algorithm::recursive_doubling));

constexpr int kMostRanks = 65536;
/// Beyond it, a step for every peer never pays.
constexpr int kMostDirectRanks = 32;

Group group_of(const fabric::Cluster& cluster, const Job& job, int index) {
  Group group;
  int in_job = 0;
  int in_group = 0;
  for (const auto [host, ranks] : job.order) {
    const auto& inside =
        job.order.size() > 1 ? cluster.hosts[host].inside : cluster.hosts[host].inside_alone;
    Site site{host, inside.get(), in_group, {}};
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

Placement placement_of(const Group& group) {
  std::vector<int> labels;
  for (const Site& site : group) labels.insert(labels.end(), site.locals.size(), site.first_rank);
  return Placement::from_labels(labels);
}

Conditions conditions_of(const Placement& placement, const Job& job) {
  return {.placement = &placement,
          .shared_memory = job.shares_memory,
          .widens = job.widening > 1,
          .forced = static_cast<Algorithm>(job.way)};
}

Task library_task(const Group& group, const Job& job) {
  constexpr std::size_t kUsualCache = kMiB;
  const auto placement = std::make_shared<const Placement>(placement_of(group));
  const Conditions conditions = conditions_of(*placement, job);
  const Method method = choose_method(job.collective, job.bytes, conditions);
  Task task{.name = "",
            .schedule = make_schedule(job.collective, method, placement),
            .bytes = static_cast<double>(job.bytes),
            .widening = job.widening,
            .end = [ends = ends_of(group)](int rank, int /*channel*/) { return ends[rank]; }};
  const Shape shape = task.schedule.shape;
  // Slices matter where some ranks can run ahead of others, as those beyond a power of two do.
  const bool doubles = method.pattern == Algorithm::halving_doubling ||
                       method.pattern == Algorithm::recursive_doubling;
  const unsigned members = method.two_level ? placement->hosts() : placement->ranks();
  if (shape.max_lag > 0 || has_root(job.collective) || (doubles && !std::has_single_bit(members))) {
    const std::size_t message =
        job.chunk_bytes > 0 ? job.chunk_bytes : choose_message_bytes(conditions, kUsualCache);
    task.slices = count_slices(task.bytes * job.widening / shape.pieces,
                               static_cast<double>(longest_chunk(shape, message)));
  }
  return task;
}

void add_tasks(std::vector<Task>& tasks, simulate::Network& network, const Job& job) {
  if (job.ranks() > kMostRanks)
    throw_invalid("a job has at most {} ranks, not {}", kMostRanks, job.ranks());
  if (job.ranks() % job.groups != 0)
    throw_invalid("{} ranks do not make {} equal groups", job.ranks(), job.groups);
  const bool on_gpus = has_gpus(network.cluster(), job);
  Way way = job.way;
  if (on_gpus && way == Way::automatic) way = Way::ring;
  if (on_gpus && way == Way::tree && job.collective == Collective::all_reduce)
    way = Way::double_tree;
  const bool has_rings =
      way == Way::ring && (on_gpus || job.channels > 0) && !is_always_direct(job.collective);
  if (job.channels > 0 && !has_rings && way < Way::double_tree) {
    throw_invalid("only NCCL's ring, double-tree, nvls and in-switch have channels");
  }
  for (int index = 0; index < job.groups; ++index) {
    const Group group = group_of(network.cluster(), job, index);
    tasks.push_back(has_rings || way >= Way::double_tree ? nccl_task(network, group, job, way)
                                                         : library_task(group, job));
    tasks.back().name = job.groups == 1 ? "this collective" : "this job's groups";
  }
}

Way library_choice(const fabric::Cluster& cluster, const Job& job) {
  if (is_always_direct(job.collective)) return Way::direct;
  const Placement placement = placement_of(group_of(cluster, job, 0));
  const Method method = choose_method(job.collective, job.bytes, conditions_of(placement, job));
  if (method.two_level) return Way::two_level;
  const bool is_direct =
      method.pattern == Algorithm::one_shot || method.pattern == Algorithm::two_shot;
  return is_direct ? Way::direct : static_cast<Way>(method.pattern);
}

}  // namespace

Names<Way> names_of(Way /*tag*/) {
  static const std::vector<Named<Way>> kNames = [] {
    std::vector<Named<Way>> names;
    for (const auto& [name, algorithm] : ringway::names_of(Algorithm{}))
      names.push_back({name, static_cast<Way>(algorithm)});
    names.insert(names.end(), {{"double-tree", Way::double_tree},
                               {"double-binary-tree", Way::double_tree},
                               {"nvls", Way::nvls},
                               {"nvls-tree", Way::nvls},
                               {"in-switch", Way::in_switch},
                               {"sharp", Way::in_switch},
                               {"collnet", Way::in_switch}});
    return names;
  }();
  return kNames;
}

Order members_of(const fabric::Cluster& cluster, const std::vector<int>& hosts) {
  Order order;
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
  for (const Member& member : order) total += member.ranks;
  return total;
}

bool has_gpus(const fabric::Cluster& cluster, const Job& job) {
  return std::ranges::any_of(job.order, [&](const Member& member) {
    return cluster.hosts[member.host].inside != nullptr;
  });
}

std::vector<End> ends_of(const Group& group) {
  std::vector<End> ends;
  for (const Site& site : group) {
    for (const int local : site.locals) {
      ends.push_back({site.host, site.inside, local,
                      site.inside == nullptr ? fabric::kNone : site.inside->gpus[local].own_net});
    }
  }
  return ends;
}

int count_slices(double bytes, double longest) {
  return static_cast<int>(std::clamp(std::ceil(bytes / std::max(1.0, longest)), 1.0, 1e9));
}

std::vector<Task> tasks_of(simulate::Network& network, const Job& job) {
  std::vector<Task> tasks;
  add_tasks(tasks, network, job);
  for (const fabric::Rival& rival : network.cluster().rivals) {
    naming(fmt::format("line {}", rival.line), [&] {
      Job other{
          rival.collective, rival.bytes, {}, parse_name<Way>("the algorithm", rival.algorithm)};
      for (const int host : rival.hosts) {
        const fabric::Host& it = network.cluster().hosts[host];
        other.order.push_back(
            {host, it.inside ? static_cast<int>(it.inside->gpus.size()) : std::max(1, it.ranks)});
      }
      std::vector<int> sorted = rival.hosts;
      std::ranges::sort(sorted);
      if (other.ranks() < 2 || std::ranges::adjacent_find(sorted) != sorted.end()) {
        throw_invalid("a collective needs two ranks or more, and each of its hosts once");
      }
      add_tasks(tasks, network, other);
    });
    tasks.back().name = rival.name;
    tasks.back().is_rival = true;
  }
  return tasks;
}

std::vector<Way> candidate_ways(const fabric::Cluster& cluster, const Job& job) {
  if (is_always_direct(job.collective)) return {Way::direct};
  std::vector ways{Way::ring};
  if (has_gpus(cluster, job) || job.channels > 0) {
    if (job.collective != Collective::all_reduce) return ways;
    ways.push_back(has_gpus(cluster, job) ? Way::tree : Way::double_tree);
    const Group group = group_of(cluster, job, 0);
    const auto has_nvls = [](const Site& site) {
      return site.inside != nullptr && !site.inside->heads.empty() && site.locals.size() > 2;
    };
    if (std::ranges::all_of(group, has_nvls)) ways.push_back(Way::nvls);
    return ways;
  }
  ways.insert(ways.end(), {Way::halving_doubling, Way::tree});
  if (!has_shares(job.collective) && !has_root(job.collective))
    ways.push_back(Way::recursive_doubling);
  if (job.ranks() / job.groups <= kMostDirectRanks) ways.push_back(Way::direct);
  if (job.shares_memory && job.ranks() > std::ssize(job.order)) ways.push_back(Way::two_level);
  return ways;
}

Result run(simulate::Network& network, const Job& job, const simulate::Manner& manner) {
  std::vector ways{job.way};
  if (job.way == Way::automatic) {
    const fabric::Cluster& cluster = network.cluster();
    ways = has_gpus(cluster, job) || job.channels > 0 ? candidate_ways(cluster, job)
                                                      : std::vector{library_choice(cluster, job)};
  }
  std::vector<Result> results;
  for (Job definite = job; const Way way : ways) {
    definite.way = way;
    results.push_back({is_always_direct(job.collective) ? Way::direct : way,
                       simulate::simulate(network, tasks_of(network, definite), manner)});
  }
  return std::move(*std::ranges::min_element(
      results, {}, [](const Result& result) { return result.outcome.seconds; }));
}

}  // namespace ringway::plan

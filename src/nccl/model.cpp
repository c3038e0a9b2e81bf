// Joins the channels inside hosts into rings and trees over the whole job, as NCCL does.
#include "nccl/model.hpp"

#include <algorithm>
#include <memory>
#include <ranges>

#include "base/errors.hpp"
#include "nccl/schedules.hpp"
#include "schedule/pattern.hpp"

namespace ringway::nccl {
namespace {

using fabric::IntraHost;
using fabric::kNone;
using plan::Group;
using plan::HostPart;
using plan::Job;
using simulate::RouteEnd;

/// Its `gpus` are the group's ranks.
using Channel = IntraHost::Channel;
using Channels = std::vector<Channel>;
using Kind = Channels IntraHost::*;

/// Of some of a host's GPUs: the channels that enter by their own nets, without the other GPUs.
Channels channels_of_part(const HostPart& site, const Channels& all, bool are_heads) {
  Channels kept;
  for (int index = 0; index < std::ssize(site.locals); ++index) {
    const int gpu = site.locals[index];
    const int net = site.intra_host->gpus[gpu].own_net;
    Channel& channel = kept.emplace_back(Channel{{gpu}, net, net});
    if (are_heads) continue;
    channel.gpus = all[index % all.size()].gpus;
    std::erase_if(channel.gpus,
                  [&](int other) { return !std::ranges::binary_search(site.locals, other); });
    std::ranges::rotate(channel.gpus, std::ranges::find(channel.gpus, gpu));
  }
  return kept;
}

Channels channels_of(const HostPart& site, Kind kind) {
  Channels channels{{site.locals}};
  if (site.intra_host != nullptr) {
    channels = site.intra_host->*kind;
    if (site.locals.size() < site.intra_host->gpus.size())
      channels = channels_of_part(site, channels, kind == &IntraHost::heads);
  }
  for (Channel& channel : channels) {
    for (int& gpu : channel.gpus)
      gpu = site.first_rank +
            static_cast<int>(std::ranges::lower_bound(site.locals, gpu) - site.locals.begin());
  }
  return channels;
}

bool has_nvls(const HostPart& site) {
  return site.intra_host != nullptr && !site.intra_host->heads.empty() && site.locals.size() > 1;
}

/// Which channel each host gives to each channel of the job. Participants after the ranks are the
/// hosts' NVSwitches, and then the nodes of the mesh.
class Wiring {
 public:
  Wiring(const Group& group, Kind kind, int count) : ends_(ends_of(group)), count_(count) {
    for (int index = 0; const HostPart& site : group) {
      Channels& channels = by_site_.emplace_back(channels_of(site, kind));
      const bool is_whole =
          site.intra_host != nullptr && site.locals.size() == site.intra_host->gpus.size();
      const bool swaps = is_whole && kind == &IntraHost::rings &&
                         site.intra_host->alternates_rings && index % 2 == 1;
      for (std::size_t even = 0; swaps && even + 1 < channels.size(); even += 2)
        std::swap(channels[even], channels[even + 1]);
      site_of_rank_.insert(site_of_rank_.end(), site.locals.size(), index++);
    }
    for (const HostPart& site : group)
      ends_.push_back({site.host, site.intra_host, RouteEnd::kNvSwitch});
    if (count == 0)
      count_ = static_cast<int>(std::ranges::min_element(by_site_, {}, &Channels::size)->size());
  }

  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] int ranks() const { return static_cast<int>(site_of_rank_.size()); }
  [[nodiscard]] int first_node() const { return static_cast<int>(ends_.size()); }
  [[nodiscard]] const Channel& at(int site, int channel) const {
    return by_site_[site][channel % count_ % by_site_[site].size()];
  }

  [[nodiscard]] RouteEnd end(int participant, int channel) const {
    if (participant >= first_node()) return {.node = participant - first_node()};
    RouteEnd made = ends_[participant];
    if (participant >= ranks() || made.net == kNone) return made;
    const Channel& its = at(site_of_rank_[participant], channel);
    if (const int net = participant == its.gpus.front() ? its.entry : its.exit; net != kNone)
      made.net = net;
    return made;
  }

 private:
  std::vector<RouteEnd> ends_;
  std::vector<Channels> by_site_;
  std::vector<int> site_of_rank_;
  int count_;
};

schedule::Schedule join_rings(const Group& group, const Wiring& wiring, Collective collective) {
  std::vector<std::vector<int>> orders(wiring.count());
  for (int channel = 0; channel < wiring.count(); ++channel) {
    for (int site = 0; site < std::ssize(group); ++site) {
      std::ranges::copy(wiring.at(site, channel).gpus, std::back_inserter(orders[channel]));
    }
  }
  return rings_schedule(collective, std::move(orders));
}

/// In each host a chain, or a star round its NVSwitch.
Branching branch_in_hosts(const Group& group, const Wiring& wiring, int channel, bool by_nvswitch) {
  Branching made{
      std::vector(by_nvswitch ? wiring.first_node() : wiring.ranks(), schedule::kNobody)};
  for (int site = 0; site < std::ssize(group); ++site) {
    const std::vector<int>& chain = wiring.at(site, channel).gpus;
    for (std::size_t next = 1; next < chain.size(); ++next)
      made.parents[chain[next]] = chain[next - 1];
    if (!by_nvswitch) continue;
    const int nvswitch = wiring.ranks() + site;
    std::ranges::fill(
        std::span{made.parents}.subspan(group[site].first_rank, group[site].locals.size()),
        nvswitch);
    made.parents[nvswitch] = made.heads.emplace_back(chain.front());
    made.parents[chain.front()] = schedule::kNobody;
  }
  return made;
}

void join_by_double_tree(Branching& tree, const Group& group, const Wiring& wiring, int channel) {
  const std::vector<int> parents =
      double_tree_parents(static_cast<int>(group.size()), channel >= wiring.count());
  for (int site = 0; site < std::ssize(group); ++site) {
    const int parent = parents[site];
    if (parent == schedule::kNobody) continue;
    const std::vector<int>& above = wiring.at(parent, channel).gpus;
    const IntraHost* const intra_host = group[parent].intra_host;
    const bool by_second = intra_host != nullptr && intra_host->has_balanced_trees &&
                           above.size() > 1 && site < parent;
    tree.parents[wiring.at(site, channel).gpus.front()] = above[by_second ? 1 : 0];
  }
}

/// The root is half-way between two hosts that are far apart.
void join_by_switches(Branching& tree, simulate::Network& network, const Group& group,
                      const Wiring& wiring, int channel) {
  const fabric::SwitchGraph& graph = network.switch_graph();
  tree.parents.resize(wiring.first_node() + graph.nodes(), schedule::kNobody);
  std::vector<int> leaves;
  std::vector<bool> is_leaf(graph.nodes());
  for (int site = 0; site < std::ssize(group); ++site) {
    const int top = wiring.at(site, channel).gpus.front();
    const int leaf = leaves.emplace_back(network.first_hop(wiring.end(top, channel)));
    if (leaf == kNone || !graph.are_joined(leaf, leaves.front())) {
      throw_invalid("no switch could reduce for {} and the others",
                    network.cluster().hosts[group[site].host].name);
    }
    tree.parents[top] = wiring.first_node() + leaf;
    is_leaf[leaf] = true;
  }
  const fabric::SwitchGraph::Tree outward = graph.tree_from(leaves.front());
  std::vector<int> path{*std::ranges::find_if(outward.nodes | std::views::reverse,
                                              [&](int node) { return is_leaf[node]; })};
  while (path.back() != leaves.front()) path.push_back(outward.parents[path.back()]);
  const std::vector<int> parents = graph.tree_from(path[path.size() / 2]).parents;
  for (int node : leaves) {
    for (; parents[node] != kNone; node = parents[node])
      tree.parents[wiring.first_node() + node] = wiring.first_node() + parents[node];
  }
}

simulate::Operation nccl_task(simulate::Network& network, const Group& group, const Job& job,
                              Algorithm algorithm) {
  if (algorithm != Algorithm::ring && job.collective != Collective::all_reduce) {
    throw_invalid("{} is for allreduce alone", name_of(algorithm));
  }
  const bool by_nvswitch = algorithm >= kNvls && std::ranges::all_of(group, has_nvls);
  if (algorithm == kNvls && !by_nvswitch) {
    throw_invalid(
        "nvls needs hosts whose topology has an NVSwitch and two GPUs or more, from Hopper on");
  }
  const Kind for_trees = by_nvswitch ? &IntraHost::heads : &IntraHost::trees;
  const auto wiring = std::make_shared<const Wiring>(
      group, algorithm == Algorithm::ring ? &IntraHost::rings : for_trees, job.channels);
  simulate::Operation task{
      .name = "",
      .schedule = {},
      .bytes = static_cast<double>(job.bytes),
      .end = [wiring](int participant, int channel) { return wiring->end(participant, channel); }};
  if (algorithm == Algorithm::ring) {
    task.schedule = join_rings(group, *wiring, job.collective);
  } else {
    const bool has_two = algorithm != kInSwitch && group.size() > 1;
    std::vector<Branching> trees;
    for (int channel = 0; channel < wiring->count() * (has_two ? 2 : 1); ++channel) {
      Branching& tree = trees.emplace_back(branch_in_hosts(group, *wiring, channel, by_nvswitch));
      if (has_two) {
        join_by_double_tree(tree, group, *wiring, channel);
      } else if (group.size() > 1) {
        join_by_switches(tree, network, group, *wiring, channel);
      }
    }
    task.schedule = trees_schedule(wiring->ranks(), trees);
  }
  if (algorithm == Algorithm::ring && !has_root(job.collective)) return task;

  // As NCCL does, it shortens messages until there are enough of them to fill the pipeline.
  const schedule::Shape shape = task.schedule.shape;
  const double piece = task.bytes / shape.pieces;
  const double filling =
      piece / (2 * (algorithm == Algorithm::ring ? wiring->ranks() : std::max(1, shape.max_lag)));
  task.slices = plan::count_slices(piece, job.chunk_bytes > 0
                                              ? static_cast<double>(job.chunk_bytes)
                                              : std::clamp<double>(filling, 32 * kKiB, 512 * kKiB));
  return task;
}

class NcclModel final : public plan::Model {
 public:
  [[nodiscard]] simulate::Operation task(simulate::Network& network, const Group& group,
                                         const Job& job, Algorithm algorithm) const override {
    return nccl_task(network, group, job, algorithm);
  }
};

}  // namespace

const plan::Model& model() {
  static const NcclModel kModel;
  return kModel;
}

}  // namespace ringway::nccl

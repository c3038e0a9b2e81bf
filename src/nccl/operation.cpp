#include "nccl/operation.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <ranges>

#include "base/errors.hpp"
#include "nccl/schedules.hpp"
#include "plan/model.hpp"

namespace ringway::nccl {
namespace {

using fabric::IntraHost;
using fabric::kNone;
using plan::Group;
using plan::HostPart;
using plan::Job;
using simulate::RouteEnd;

using Channel = IntraHost::Channel;
using Channels = std::vector<Channel>;
/// This selects a host's rings, trees or NVLS heads.
using ChannelKind = Channels IntraHost::*;

/// Makes channels for a group that has only some of a host's GPUs. Each of its GPUs starts one
/// channel, which enters by that GPU's own net and leaves out the GPUs of other groups.
Channels channels_of_part(const HostPart& part, const Channels& all, bool are_heads) {
  Channels kept;
  for (int index = 0; index < std::ssize(part.locals); ++index) {
    const int gpu = part.locals[index];
    const int net = part.intra_host->gpus[gpu].own_net;
    Channel& channel = kept.emplace_back(Channel{{gpu}, net, net});
    if (are_heads) continue;
    channel.gpus = all[index % all.size()].gpus;
    std::erase_if(channel.gpus,
                  [&](int other) { return !std::ranges::binary_search(part.locals, other); });
    std::ranges::rotate(channel.gpus, std::ranges::find(channel.gpus, gpu));
  }
  return kept;
}

/// Returns a host's channels, with the group's ranks in place of the GPUs.
Channels channels_of(const HostPart& part, ChannelKind kind) {
  Channels channels{{part.locals}};
  if (part.intra_host != nullptr) {
    channels = part.intra_host->*kind;
    if (part.locals.size() < part.intra_host->gpus.size())
      channels = channels_of_part(part, channels, kind == &IntraHost::heads);
  }
  for (Channel& channel : channels) {
    for (int& gpu : channel.gpus)
      gpu = part.first_rank +
            static_cast<int>(std::ranges::lower_bound(part.locals, gpu) - part.locals.begin());
  }
  return channels;
}

/// Knows which of its channels each host contributes to each channel of the group. The participants
/// are the ranks, then the NVSwitch of each host, and then the nodes of the switch graph.
class Wiring {
 public:
  /// If `count` is 0, the group has as many channels as the host with the fewest.
  Wiring(const Group& group, ChannelKind kind, int count) : ends_(ends_of(group)), count_(count) {
    for (int index = 0; const HostPart& part : group) {
      Channels& channels = by_part_.emplace_back(channels_of(part, kind));
      const bool is_whole =
          part.intra_host != nullptr && part.locals.size() == part.intra_host->gpus.size();
      const bool swaps = is_whole && kind == &IntraHost::rings &&
                         part.intra_host->alternates_rings && index % 2 == 1;
      for (std::size_t even = 0; swaps && even + 1 < channels.size(); even += 2)
        std::swap(channels[even], channels[even + 1]);
      part_of_rank_.insert(part_of_rank_.end(), part.locals.size(), index++);
    }
    for (const HostPart& part : group)
      ends_.push_back({part.host, part.intra_host, RouteEnd::kNvSwitch});
    if (count == 0)
      count_ = static_cast<int>(std::ranges::min_element(by_part_, {}, &Channels::size)->size());
  }

  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] int ranks() const { return static_cast<int>(part_of_rank_.size()); }
  [[nodiscard]] int first_node() const { return static_cast<int>(ends_.size()); }
  [[nodiscard]] const Channel& at(int part, int channel) const {
    return by_part_[part][channel % count_ % by_part_[part].size()];
  }

  [[nodiscard]] RouteEnd end(int participant, int channel) const {
    if (participant >= first_node()) return {.node = participant - first_node()};
    RouteEnd made = ends_[participant];
    if (participant >= ranks() || made.net == kNone) return made;
    const Channel& own = at(part_of_rank_[participant], channel);
    if (const int net = participant == own.gpus.front() ? own.entry : own.exit; net != kNone)
      made.net = net;
    return made;
  }

 private:
  std::vector<RouteEnd> ends_;
  std::vector<Channels> by_part_;
  std::vector<int> part_of_rank_;
  int count_;
};

schedule::Schedule join_rings(const Group& group, const Wiring& wiring, Collective collective) {
  std::vector<std::vector<int>> orders(wiring.count());
  for (int channel = 0; channel < wiring.count(); ++channel) {
    for (int part = 0; part < std::ssize(group); ++part) {
      std::ranges::copy(wiring.at(part, channel).gpus, std::back_inserter(orders[channel]));
    }
  }
  return rings_schedule(collective, std::move(orders));
}

/// Returns the part of a tree inside the hosts: a chain in each host, or a star around its
/// NVSwitch.
ReductionTree branch_in_hosts(const Group& group, const Wiring& wiring, int channel,
                              bool by_nvswitch) {
  ReductionTree made{
      std::vector(by_nvswitch ? wiring.first_node() : wiring.ranks(), schedule::kNobody)};
  for (int part = 0; part < std::ssize(group); ++part) {
    const std::vector<int>& chain = wiring.at(part, channel).gpus;
    for (std::size_t next = 1; next < chain.size(); ++next)
      made.parents[chain[next]] = chain[next - 1];
    if (!by_nvswitch) continue;
    const int nvswitch = wiring.ranks() + part;
    std::ranges::fill(
        std::span{made.parents}.subspan(group[part].first_rank, group[part].locals.size()),
        nvswitch);
    made.parents[nvswitch] = made.heads.emplace_back(chain.front());
    made.parents[chain.front()] = schedule::kNobody;
  }
  return made;
}

void join_by_double_tree(ReductionTree& tree, const Group& group, const Wiring& wiring,
                         int channel) {
  const std::vector<int> parents =
      double_tree_parents(static_cast<int>(group.size()), channel >= wiring.count());
  for (int part = 0; part < std::ssize(group); ++part) {
    const int parent = parents[part];
    if (parent == schedule::kNobody) continue;
    const std::vector<int>& above = wiring.at(parent, channel).gpus;
    const IntraHost* const intra_host = group[parent].intra_host;
    const bool by_second = intra_host != nullptr && intra_host->has_balanced_trees &&
                           above.size() > 1 && part < parent;
    tree.parents[wiring.at(part, channel).gpus.front()] = above[by_second ? 1 : 0];
  }
}

/// Connects the hosts through switches that reduce. The root is the switch halfway between the
/// first host and the host farthest from it.
void join_by_switches(ReductionTree& tree, simulate::Network& network, const Group& group,
                      const Wiring& wiring, int channel) {
  const fabric::SwitchGraph& graph = network.switch_graph();
  tree.parents.resize(wiring.first_node() + graph.nodes(), schedule::kNobody);
  std::vector<int> leaves;
  std::vector<bool> is_leaf(graph.nodes());
  for (int part = 0; part < std::ssize(group); ++part) {
    const int top = wiring.at(part, channel).gpus.front();
    const int leaf = leaves.emplace_back(network.first_hop(wiring.end(top, channel)));
    if (leaf == kNone || !graph.are_connected(leaf, leaves.front())) {
      throw_invalid(
          "the algorithm in-switch needs switches that connect all hosts, but none connect {} to "
          "the others",
          network.cluster().hosts[group[part].host].name);
    }
    tree.parents[top] = wiring.first_node() + leaf;
    is_leaf[leaf] = true;
  }
  const fabric::SwitchGraph::SpanningTree outward = graph.tree_from(leaves.front());
  std::vector<int> path{*std::ranges::find_if(outward.nodes | std::views::reverse,
                                              [&](int node) { return is_leaf[node]; })};
  while (path.back() != leaves.front()) path.push_back(outward.parents[path.back()]);
  const std::vector<int> parents = graph.tree_from(path[path.size() / 2]).parents;
  for (int node : leaves) {
    for (; parents[node] != kNone; node = parents[node])
      tree.parents[wiring.first_node() + node] = wiring.first_node() + parents[node];
  }
}

/// With more than one host, double trees need two trees for each channel.
schedule::Schedule join_trees(simulate::Network& network, const Group& group, const Wiring& wiring,
                              Algorithm algorithm, bool by_nvswitch) {
  const bool is_double = algorithm != kInSwitch && group.size() > 1;
  std::vector<ReductionTree> trees;
  for (int channel = 0; channel < wiring.count() * (is_double ? 2 : 1); ++channel) {
    ReductionTree& tree = trees.emplace_back(branch_in_hosts(group, wiring, channel, by_nvswitch));
    if (is_double) {
      join_by_double_tree(tree, group, wiring, channel);
    } else if (group.size() > 1) {
      join_by_switches(tree, network, group, wiring, channel);
    }
  }
  return trees_schedule(wiring.ranks(), trees);
}

/// Like NCCL, this shrinks the chunks until there are enough of them to fill a pipeline of `depth`.
int choose_slices(const Job& job, double piece_bytes, int depth) {
  constexpr double kMinChunkBytes = 32 * kKiB;
  constexpr double kMaxChunkBytes = 512 * kKiB;
  const double chunk_bytes =
      job.chunk_bytes > 0 ? static_cast<double>(job.chunk_bytes)
                          : std::clamp(piece_bytes / (2 * depth), kMinChunkBytes, kMaxChunkBytes);
  return static_cast<int>(std::clamp(std::ceil(piece_bytes / chunk_bytes), 1.0,
                                     static_cast<double>(simulate::kMaxSlices)));
}

}  // namespace

bool supports_nvls(const Group& group, std::size_t min_gpus) {
  return std::ranges::all_of(group, [&](const HostPart& part) {
    return part.intra_host != nullptr && !part.intra_host->heads.empty() &&
           part.locals.size() >= min_gpus;
  });
}

simulate::Operation make_operation(simulate::Network& network, const Job& job, const Group& group,
                                   Algorithm algorithm) {
  const bool is_ring = algorithm == Algorithm::ring;
  if (!is_ring && job.collective != Collective::all_reduce) {
    throw_invalid("the algorithm {} supports only allreduce", name_of(algorithm));
  }
  const bool by_nvswitch =
      (algorithm == kNvls || algorithm == kInSwitch) && supports_nvls(group, /*min_gpus=*/2);
  if (algorithm == kNvls && !by_nvswitch) {
    throw_invalid(
        "the algorithm nvls needs hosts whose topology has an NVSwitch and at least two GPUs of "
        "the Hopper generation or later");
  }
  const ChannelKind tree_kind = by_nvswitch ? &IntraHost::heads : &IntraHost::trees;
  const auto wiring =
      std::make_shared<const Wiring>(group, is_ring ? &IntraHost::rings : tree_kind, job.channels);
  simulate::Operation operation{
      .name = "",
      .schedule = is_ring ? join_rings(group, *wiring, job.collective)
                          : join_trees(network, group, *wiring, algorithm, by_nvswitch),
      .bytes = static_cast<double>(job.bytes),
      .flows = std::max(1, network.routing().flows),
      .end = [wiring](int participant, int channel) { return wiring->end(participant, channel); }};
  if (!is_ring || has_root(job.collective)) {
    const schedule::Shape shape = operation.schedule.shape;
    operation.slices = choose_slices(job, operation.bytes / shape.pieces,
                                     is_ring ? wiring->ranks() : std::max(1, shape.max_lag));
  }
  return operation;
}

}  // namespace ringway::nccl

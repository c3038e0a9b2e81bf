#include "channels/search.hpp"

#include <algorithm>
#include <numeric>

#include "base/errors.hpp"
#include "channels/attempt.hpp"
#include "channels/speeds.hpp"
#include "topology/rates.hpp"

namespace ringway::channels {
namespace {

using topology::Graph;
using topology::Library;
using topology::View;

struct TypeRange {
  PathType best = PathType::dis;
  PathType worst = PathType::loc;

  void include(PathType type) {
    best = std::min(best, type);
    worst = std::max(worst, type);
  }
};

TypeRange intra_types(const View& view) {
  const int gpus = view.graph().gpu_count();
  if (gpus == 1) return {PathType::loc, PathType::sys};
  if (view.graph().library == Library::rccl) return {PathType::nvl, PathType::sys};
  TypeRange range;
  for (int from = 0; from < gpus; ++from) {
    for (int to = 0; to < gpus; ++to) {
      if (from != to) range.include(view.gpu_to_gpu(from, to).type);
    }
  }
  return range;
}

TypeRange inter_types(const View& view) {
  const Graph& graph = view.graph();
  if (!view.is_multi_node()) return {PathType::pix, PathType::pix};
  if (graph.library == Library::rccl) return {PathType::pix, PathType::sys};
  TypeRange range;
  for (int gpu = 0; gpu < graph.gpu_count(); ++gpu) {
    for (int net = 0; net < graph.net_count(); ++net) range.include(view.gpu_to_net(gpu, net).type);
  }
  if (graph.lowest_sm() < 90) range.worst = PathType::sys;
  return range;
}

/// The most that one card can send: over all its NVLinks, or over PCIe.
Bandwidth card_bandwidth(const Graph& graph) {
  Bandwidth most = 0;
  for (const int card : graph.cards) {
    Bandwidth gpu_links = 0;
    for (const int link : graph.nodes[card].links) {
      if (graph.links[link].kind == topology::LinkKind::gpu_link)
        gpu_links += graph.links[link].bandwidth;
    }
    most = std::max({most, gpu_links, graph.links[graph.nodes[card].uplink].bandwidth});
  }
  return most;
}

bool has_two_nvlink_islands(const View& view) {
  const int gpus = view.graph().gpu_count();
  std::vector<int> labels(gpus);
  std::iota(labels.begin(), labels.end(), 0);
  std::vector<int> sizes(gpus);
  for (int gpu = 0; gpu < gpus; ++gpu) {
    for (int later = gpu + 1; later < gpus; ++later) {
      if (view.gpu_to_gpu(gpu, later).type == PathType::nvl) labels[later] = labels[gpu];
    }
    ++sizes[labels[gpu]];
  }
  return std::ranges::count_if(sizes, [](int size) { return size > 1; }) == 2;
}

class Sequence {
 public:
  Sequence(Terrain& terrain, Pattern pattern, int least_count, int most_count)
      : terrain_(terrain),
        view_(*terrain.view),
        graph_(view_.graph()),
        speeds_(speed_table(view_)),
        intra_types_(intra_types(view_)),
        inter_types_(inter_types(view_)),
        best_{.settings = {.pattern = pattern,
                           .intra_type = intra_types_.best,
                           .inter_type = inter_types_.best}},
        trial_{best_.settings, {least_count, graph_.gpu_count(), graph_.net_count()}, most_count} {}

  Channels run() && {
    loosen_until_found();
    duplicate();
    raise_speed();
    if (best_.list.empty() && best_.settings.pattern != Pattern::nvls) fall_back();
    return std::move(best_);
  }

 private:
  [[nodiscard]] bool is_nccl() const { return graph_.library == Library::nccl; }

  /// The first speed that is `slow_enough`, or the last.
  template <class Test>
  void start_at(const Test& slow_enough) {
    speed_ = std::min<std::size_t>(std::ranges::find_if(speeds_, slow_enough) - speeds_.begin(),
                                   speeds_.size() - 1);
    trial_.settings.intra = trial_.settings.inter = speeds_[speed_];
  }

  void loosen_until_found() {
    const bool is_alone = graph_.gpu_count() == 1 && !view_.is_multi_node();
    const Bandwidth of_path = view_.is_multi_node() ? view_.paths().widest_from_card_to_net()
                                                    : view_.paths().widest_between_cards();
    const Bandwidth widest = is_alone ? topology::kUnlimited : of_path;
    const Bandwidth enough = is_alone ? topology::kUnlimited : card_bandwidth(graph_);
    // A chain has one link fewer than a ring.
    const auto cards = static_cast<double>(graph_.cards.size());
    const auto room = static_cast<Bandwidth>(best_.settings.pattern != Pattern::ring && cards > 1
                                                 ? enough * (cards / (cards - 1))
                                                 : enough);
    start_at([&](Bandwidth speed) {
      return speed <= widest && speed * static_cast<float>(trial_.contest.least_count) <= room;
    });

    const bool starts_same = best_.settings.pattern != Pattern::nvls;
    Settings& settings = trial_.settings;
    settings.same_channels = starts_same;
    for (int all_steps = 1 << 19;;) {
      all_steps -= trial_.steps();
      const int left = attempt(terrain_, trial_, best_);
      if (left == kPerfect || static_cast<float>(best_.count()) * best_.settings.inter >= enough)
        return;
      const bool crosses_amd_cpus =
          graph_.first_processor().maker == topology::Processor::Maker::amd &&
          settings.intra_type == PathType::sys;
      if (settings.same_channels && !crosses_amd_cpus) {
        settings.same_channels = false;
        continue;
      }
      settings.same_channels = starts_same;
      all_steps += left;
      if (all_steps < 0 && !best_.list.empty()) return;
      if (!(simplify_tree() || worsen_intra_type() || worsen_inter_type() || cross_nics() ||
            lower_speed()))
        return;
    }
  }

  // Each of these five loosens one setting, or else resets it and returns false.

  bool simplify_tree() {
    const bool may = graph_.lowest_sm() >= 90 && trial_.settings.pattern == Pattern::balanced_tree;
    trial_.settings.pattern = may ? Pattern::tree : best_.settings.pattern;
    return may;
  }

  bool worsen_intra_type() {
    PathType& type = trial_.settings.intra_type;
    const PathType worst = view_.is_multi_node() ? trial_.settings.inter_type : intra_types_.worst;
    return worsen(type, {intra_types_.best, worst}, type < best_.settings.intra_type);
  }

  bool worsen_inter_type() {
    PathType& type = trial_.settings.inter_type;
    return worsen(type, inter_types_, type < std::max(best_.settings.inter_type, PathType::pxn));
  }

  bool cross_nics() {
    const Pattern pattern = best_.settings.pattern;
    const bool may = trial_.settings.cross_nic == CrossNic::no && graph_.net_count() > 1 &&
                     (is_nccl() || view_.is_multi_node()) &&
                     (pattern == Pattern::ring || pattern == Pattern::balanced_tree);
    const CrossNic crossed = is_nccl() ? CrossNic::in_pairs : CrossNic::freely;
    trial_.settings.cross_nic = may ? crossed : CrossNic::no;
    return may;
  }

  bool lower_speed() {
    if (speed_ + 1 == speeds_.size() ||
        (!best_.list.empty() && speeds_[speed_ + 1] / best_.settings.inter <= 0.49))
      return false;
    trial_.settings.intra = trial_.settings.inter = speeds_[++speed_];
    return true;
  }

  bool worsen(PathType& type, TypeRange range, bool may_still_win) const {
    const bool may =
        type < std::min(range.worst, PathType::net) && (best_.list.empty() || may_still_win);
    const auto next = [](PathType now) { return static_cast<PathType>(static_cast<int>(now) + 1); };
    type = may ? next(type) : range.best;
    if (!is_nccl() && (type == PathType::c2c || type == PathType::p2c)) type = next(type);
    return may;
  }

  /// One thread block cannot drive a fast channel, so each is split in two.
  void duplicate() {
    Settings& settings = best_.settings;
    const int count = best_.count();
    if (settings.pattern == Pattern::nvls || settings.intra < 25 || count == trial_.most_count ||
        (graph_.lowest_sm() > 80 && settings.intra < 50 && count > 4)) {
      return;
    }
    best_.list.reserve(2 * best_.list.size());
    for (int copy = 0; copy < std::min(count, trial_.most_count - count); ++copy)
      best_.list.push_back(best_.list[copy]);
    settings.intra /= 2;
    settings.inter /= 2;
  }

  void raise_speed() {
    trial_.settings = best_.settings;
    trial_.hops = best_.hops;
    trial_.contest.least_count = best_.count();
    start_at([&](Bandwidth speed) { return speed <= best_.settings.inter; });
    Settings& settings = trial_.settings;
    while (!best_.list.empty() && speed_ > 0) {
      const Bandwidth faster = speeds_[--speed_];
      if (settings.pattern == Pattern::ring) {
        settings.intra = settings.inter = faster;
      } else if (settings.pattern == Pattern::nvls && settings.inter == best_.settings.inter &&
                 settings.inter < 2 * settings.intra) {
        trial_.contest.least_count = trial_.most_count = best_.count();
        settings.inter = faster;
      } else if (settings.intra == best_.settings.intra && settings.intra < 2 * settings.inter) {
        settings.intra = faster;
      } else {
        return;
      }
      if (attempt(terrain_, trial_, best_) == 0) return;
    }
  }

  void fall_back() {
    Channel channel{.gpus = std::vector<int>(graph_.gpus.size())};
    std::iota(channel.gpus.begin(), channel.gpus.end(), 0);
    if (view_.is_multi_node()) channel.entry = channel.exit = 0;
    best_ = {
        {best_.settings.pattern, 0.1F, 0.1F, PathType::sys, PathType::sys}, {channel}, 0, true};
  }

  Terrain& terrain_;
  const View& view_;
  const Graph& graph_;
  std::span<const Bandwidth> speeds_;
  TypeRange intra_types_;
  TypeRange inter_types_;
  Channels best_;
  Trial trial_;
  std::size_t speed_ = 0;
};

Channels trees_on(Terrain& terrain, int rings) {
  const View& view = *terrain.view;
  const bool may_have_fewer = view.graph().library == Library::rccl && view.is_multi_node();
  const Pattern pattern = view.graph().gpu_count() == 1 ? Pattern::tree : Pattern::balanced_tree;
  return Sequence(terrain, pattern, may_have_fewer ? 1 : rings, rings).run();
}

Channels nvls_on(Terrain& terrain) {
  constexpr int kMaxHeads = 32;
  const Graph& graph = terrain.view->graph();
  bool is_possible = graph.lowest_sm() >= 90 && graph.gpu_count() > 1;
  for (int gpu = 0; gpu < graph.gpu_count(); ++gpu)
    is_possible = is_possible && terrain.routes.to_nvswitch(gpu).type != PathType::dis;
  if (!is_possible) return {.settings = {.pattern = Pattern::nvls}};
  const int heads = std::min(kMaxHeads, graph.gpu_count());
  return Sequence(terrain, Pattern::nvls, terrain.view->is_multi_node() ? 1 : heads, heads).run();
}

}  // namespace

NodeChannels search_channels(const View& view) {
  const Graph& graph = view.graph();
  if (graph.gpus.empty()) throw_invalid("it has no GPU to make channels for");
  if (view.is_multi_node() && graph.nets.empty()) {
    throw_invalid(
        "it has no network port to reach other nodes by; add one, as in --network 8x400Gbit/s");
  }
  Terrain terrain(view);
  const int least = graph.library == Library::nccl && has_two_nvlink_islands(view) ? 2 : 1;
  Channels ring = Sequence(terrain, Pattern::ring, least, most_rings(graph.library)).run();
  Channels tree = trees_on(terrain, ring.count());
  return {std::move(ring), std::move(tree), nvls_on(terrain)};
}

Channels search_trees(const View& view, int rings) {
  Terrain terrain(view);
  return trees_on(terrain, rings);
}

}  // namespace ringway::channels

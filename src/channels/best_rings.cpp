#include "channels/best_rings.hpp"

#include <algorithm>
#include <cmath>

#include "base/errors.hpp"
#include "channels/packing.hpp"
#include "channels/speeds.hpp"

namespace ringway::channels {
namespace {

constexpr double kSlack = 1e-5;  ///< This absorbs the solver's rounding errors.
constexpr std::size_t kMaxResources = 4096;
/// These limit the work: each speed may use a quarter of the operations that are left.
constexpr std::int64_t kMaxOperations = 4'000'000'000;
constexpr int kOperationsDivisor = 4;

int whole(double number) { return static_cast<int>(std::floor(number + kSlack)); }

/// Returns the speed as it is written in NCCL's table, without the rounding error of a float.
double exact(Bandwidth speed) { return std::round(speed * 1000.0) / 1000; }

/// Returns, for each resource, a unit of which all loads on it are multiples, or 0 if there is
/// none.
std::vector<double> grains_of(const RingSpace& space) {
  std::vector<double> grains(space.links.size(), INFINITY);
  for (const Leg& leg : space.legs) {
    for (const ResourceLoad& load : leg.loads)
      grains[load.resource] = std::min(grains[load.resource], load.factor);
  }
  for (const Leg& leg : space.legs) {
    for (const ResourceLoad& load : leg.loads) {
      double& grain = grains[load.resource];
      if (grain != 0 && std::abs(std::remainder(load.factor, grain)) > 1e-9) grain = 0;
    }
  }
  return grains;
}

/// Packs a whole number of rings of one speed, by diving with limited discrepancy search. It solves
/// the fractional packing, fixes the rings that this suggests, and solves the rest again. It
/// backtracks when the rest can no longer reach the needed count.
class DivingHeuristic {
 public:
  DivingHeuristic(const RingSpace& space, double speed, int min_rings, int max_count,
                  WorkBudget& work)
      : space_(space),
        grains_(grains_of(space)),
        room_(space.capacities),
        min_rings_(min_rings),
        max_rings_(max_count),
        work_(work) {
    for (double& room : room_) room /= speed;
  }

  /// Returns nothing unless it finds at least `min_rings` rings.
  std::vector<Ring> run() && {
    for (int discrepancies = 0; discrepancies <= kMaxDiscrepancies && !is_over(); ++discrepancies)
      descend(discrepancies);
    if (best_.empty()) return {};
    chosen_.clear();
    for (const Ring& ring : best_) take(ring);
    for (Ring& ring : chosen_) straighten(ring);
    return std::move(chosen_);
  }

 private:
  static constexpr int kMaxDiscrepancies = 4;

  [[nodiscard]] bool is_over() const { return min_rings_ > max_rings_ || work_.is_spent(); }
  [[nodiscard]] int count() const { return static_cast<int>(chosen_.size()); }

  bool reserve(const Ring& ring) {
    const std::vector<ResourceLoad> loads = space_.loads_of(ring);
    if (std::ranges::any_of(loads, [&](const ResourceLoad& load) {
          return load.factor > room_[load.resource] + 1e-9;
        }))
      return false;
    for (const ResourceLoad& load : loads) room_[load.resource] -= load.factor;
    return true;
  }

  void release(const Ring& ring) {
    for (const ResourceLoad& load : space_.loads_of(ring)) room_[load.resource] += load.factor;
  }

  bool take(const Ring& ring) {
    if (count() >= max_rings_ || !reserve(ring)) return false;
    chosen_.push_back(ring);
    return true;
  }

  /// Each choice other than the first suggestion uses up one of the `discrepancies`.
  void descend(int discrepancies) {
    if (count() >= min_rings_) {
      best_ = chosen_;
      min_rings_ = count() + 1;
    }
    if (is_over()) return;
    std::vector<double> usable = room_;
    for (std::size_t resource = 0; resource < usable.size(); ++resource) {
      const double grain = grains_[resource];
      usable[resource] =
          std::max(0.0, grain == 0 ? room_[resource] : grain * whole(room_[resource] / grain));
    }
    const Packing packing =
        pack_rings(space_, {usable, max_rings_ - count() - (kSlack / 2), 1}, work_);
    const int start = count();
    const int reach = start + whole(packing.total);
    if (start == 0) max_rings_ = std::min(max_rings_, reach);

    const auto explore = [&] {
      if (count() == start) return;
      if (reach >= min_rings_) descend(discrepancies--);
      for (; count() > start; chosen_.pop_back()) release(chosen_.back());
    };
    for (const Packing::Part& part : packing.parts) {
      for (int copy = 0; copy < whole(part.speed); ++copy) take(part.ring);
    }
    explore();
    for (const Packing::Part& part : packing.parts) {
      if (discrepancies < 0 || reach < min_rings_ || is_over()) return;
      take(part.ring);
      explore();
    }
  }

  /// Changes a ring to enter and leave by the same net, if the links have room for that.
  void straighten(Ring& ring) {
    const auto is_outer = [&](int leg) { return space_.legs[leg].net != kNone; };
    const auto first = std::ranges::find_if(ring, is_outer);
    if (first == ring.end()) return;
    const auto second = std::find_if(first + 1, ring.end(), is_outer);
    release(ring);
    for (const auto& [moved, kept] : {std::pair{first, second}, std::pair{second, first}}) {
      const int was = *moved;
      const auto same_net =
          std::ranges::find_if(space_.legs, [&, net = space_.legs[*kept].net](const Leg& leg) {
            return leg.net == net && leg.from == space_.legs[was].from &&
                   leg.to == space_.legs[was].to;
          });
      if (same_net == space_.legs.end()) continue;
      *moved = static_cast<int>(same_net - space_.legs.begin());
      if (reserve(ring)) return;
      *moved = was;
    }
    reserve(ring);
  }

  const RingSpace& space_;
  std::vector<double> grains_;
  std::vector<double> room_;  // The unit is one ring.
  int min_rings_;
  int max_rings_;
  WorkBudget& work_;
  std::vector<Ring> chosen_, best_;
};

Channels to_channels(const topology::System& system, const RingSpace& space,
                     std::vector<Ring> rings, Bandwidth speed) {
  const topology::Graph& graph = system.graph();
  const int first_stop = system.is_multi_node() ? graph.gpu_count() : 0;
  Channels channels{.settings = {.intra = speed, .inter = speed}};
  ChannelSettings& settings = channels.settings;
  for (Ring& ring : rings) {
    std::ranges::rotate(
        ring, std::ranges::find(ring, first_stop, [&](int leg) { return space.legs[leg].from; }));
    Channel& channel = channels.list.emplace_back(
        Channel{{}, space.legs[ring.front()].net, space.legs[ring.back()].net});
    for (const int index : ring) {
      const Leg& leg = space.legs[index];
      if (leg.from < graph.gpu_count()) channel.gpus.push_back(leg.from);
      PathType& type = leg.net == kNone ? settings.intra_type : settings.inter_type;
      type = std::max(type, leg.route->type);
      channels.hops += leg.route->hops;
    }
    if (channel.entry != kNone && graph.nets[channel.entry].rail != graph.nets[channel.exit].rail)
      settings.cross_nic = CrossNic::freely;
  }
  std::ranges::sort(channels.list, {}, [](const Channel& channel) {
    return std::tie(channel.entry, channel.gpus, channel.exit);
  });
  settings.same_channels = std::ranges::all_of(channels.list, [&](const Channel& channel) {
    return channel.gpus == channels.list.front().gpus;
  });
  return channels;
}

int max_rings_within(const topology::System& system, double bound, Bandwidth speed) {
  return std::min(max_rings(system.graph().library), whole((bound + 1e-3) / exact(speed)));
}

}  // namespace

std::optional<Channels> better_rings(const topology::System& system, const Channels& found,
                                     double bound) {
  const Routes routes(system);
  const RingSpace space(system, routes, found, /*shares_ports=*/true);
  std::optional<Channels> best;
  if (space.stops == 1) return best;
  if (space.links.size() > kMaxResources) {
    throw_invalid("the machine's paths use {} links, over the limit of {} for --best",
                  space.links.size(), kMaxResources);
  }
  double to_beat = exact(found.total());
  WorkBudget all{kMaxOperations};
  for (const Bandwidth speed : speed_table(system)) {
    const int min_rings = whole(to_beat / exact(speed)) + 1;
    const int max_count = max_rings_within(system, bound, speed);
    if (min_rings > max_count) continue;
    const std::int64_t allowed = all.left / kOperationsDivisor;
    WorkBudget work{allowed};
    std::vector<Ring> rings =
        DivingHeuristic(space, exact(speed), min_rings, max_count, work).run();
    all.left -= allowed - work.left;
    if (rings.empty()) continue;
    to_beat = exact(speed) * static_cast<double>(rings.size());
    best = to_channels(system, space, std::move(rings), speed);
  }
  return best;
}

double best_total_within(const topology::System& system, double bound) {
  double best = 0;
  for (const Bandwidth speed : speed_table(system))
    best = std::max(best, exact(speed) * max_rings_within(system, bound, speed));
  return best;
}

}  // namespace ringway::channels

#include "channels/bound.hpp"

#include <algorithm>
#include <cmath>

#include "channels/packing.hpp"
#include "channels/tour.hpp"
#include "topology/rates.hpp"

namespace ringway::channels {
namespace {

constexpr double kBoundSlack = 1e-4;
constexpr std::int64_t kMaxBoundOperations = 100'000'000;

/// A flow network of the links that the legs use. All nets are one vertex.
class FlowNetwork {
 public:
  FlowNetwork(const topology::Graph& graph, const RingSpace& space) : out_(graph.nodes.size() + 1) {
    // Each link counts with the lowest overhead that any leg has on it.
    std::vector<double> least(graph.links.size(), INFINITY);
    for (const Leg& leg : space.legs) {
      for (const Charge& charge : leg.route->charges) {
        if (charge.kind == Charge::Kind::data)
          least[charge.link] = std::min(least[charge.link], charge.cost(1.0));
      }
    }
    const auto vertex = [&](int node) {
      return graph.nodes[node].kind == topology::NodeKind::net ? network() : node;
    };
    for (std::size_t resource = 0; resource < space.links.size(); ++resource) {
      const int link = space.links[resource];
      if (std::isinf(least[link])) continue;
      const int from = vertex(graph.links[link].from);
      const int to = vertex(graph.links[link].to);
      add_edge(from, {to, space.capacities[resource] / least[link], {link, 1 / least[link]}});
      add_edge(to, {from, 0, {kNone, 0}});
    }
  }

  [[nodiscard]] int network() const { return static_cast<int>(out_.size()) - 1; }

  /// Replaces `smallest` if a smaller cut separates `source` from `sink`. This is the Edmonds-Karp
  /// algorithm.
  void find_smaller_cut(int source, int sink, RingBound& smallest) const {
    std::vector<double> room;
    room.reserve(edges_.size());
    for (const Edge& edge : edges_) room.push_back(edge.capacity);
    for (double flow = 0; flow < smallest.total - kBoundSlack;) {
      const std::vector<int> via = explore(source, room);
      if (via[sink] == kNone) {
        smallest = {flow, edges_leaving(via)};
        return;
      }
      double more = INFINITY;
      for (int at = sink; at != source; at = edges_[reverse(via[at])].to)
        more = std::min(more, room[via[at]]);
      for (int at = sink; at != source; at = edges_[reverse(via[at])].to) {
        room[via[at]] -= more;
        room[reverse(via[at])] += more;
      }
      flow += more;
    }
  }

 private:
  struct Edge {
    int to;
    double capacity;
    RingBound::Part part;
  };

  static int reverse(int edge) { return edge % 2 == 0 ? edge + 1 : edge - 1; }

  void add_edge(int from, const Edge& edge) {
    out_[from].push_back(static_cast<int>(edges_.size()));
    edges_.push_back(edge);
  }

  /// Returns the edge by which a breadth-first search reaches each vertex, or `kNone`.
  [[nodiscard]] std::vector<int> explore(int source, std::span<const double> room) const {
    std::vector<int> via(out_.size(), kNone);
    std::vector<int> queue{source};
    via[source] = 0;
    for (std::size_t next = 0; next < queue.size(); ++next) {
      for (const int edge : out_[queue[next]]) {
        if (room[edge] < 1e-9 || via[edges_[edge].to] != kNone) continue;
        via[edges_[edge].to] = edge;
        queue.push_back(edges_[edge].to);
      }
    }
    return via;
  }

  [[nodiscard]] std::vector<RingBound::Part> edges_leaving(std::span<const int> via) const {
    std::vector<RingBound::Part> parts;
    for (std::size_t edge = 0; edge < edges_.size(); edge += 2) {
      if (via[edges_[edge + 1].to] != kNone && via[edges_[edge].to] == kNone)
        parts.push_back(edges_[edge].part);
    }
    return parts;
  }

  std::vector<Edge> edges_;  // Each edge is followed by its reverse.
  std::vector<std::vector<int>> out_;
};

/// A ring visits every stop, so it crosses every cut that separates two stops.
RingBound smallest_cut(const topology::System& system, const RingSpace& space) {
  const FlowNetwork flows(system.graph(), space);
  std::vector<int> stops;
  if (system.is_multi_node()) stops.push_back(flows.network());
  for (const topology::GpuNode& gpu : system.graph().gpus) stops.push_back(gpu.dev_node);
  RingBound least{INFINITY, {}};
  for (std::size_t stop = 0; stop < stops.size(); ++stop)
    flows.find_smaller_cut(stops[stop], stops[(stop + 1) % stops.size()], least);
  return least;
}

}  // namespace

RingBound ring_bound(const topology::System& system, const Channels& found) {
  const Routes routes(system);
  const RingSpace space(system, routes, found, /*shares_ports=*/false);
  if (space.stops == 1) return {topology::kUnlimited, {}};
  RingBound bound = smallest_cut(system, space);

  // The linear program can give a tighter bound, because rings may have to cross a cut several
  // times, or cross one cut to avoid another.
  if (space.stops <= kMaxStopsSolvedExactly &&
      (found.is_fallback || found.total() < bound.total - kBoundSlack)) {
    WorkBudget work{kMaxBoundOperations};
    const Packing packing = pack_rings(space, {space.capacities, bound.total - kBoundSlack}, work);
    if (packing.bound < bound.total - kBoundSlack) {
      bound = {packing.bound, {}};
      for (std::size_t resource = 0; resource < space.links.size(); ++resource) {
        if (packing.prices[resource] > 1e-7)
          bound.cut.push_back({space.links[resource], packing.prices[resource]});
      }
    }
  }
  bound.total = std::round(bound.total * 1000) / 1000;
  std::ranges::sort(bound.cut, {}, &RingBound::Part::link);
  return bound;
}

}  // namespace ringway::channels

// All the directed links of a cluster, in its fabric and in its hosts, and the routes over them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "fabric/switch_graph.hpp"

namespace ringway::simulate {

using fabric::kNone;

struct Routing {
  /// ECMP: a flow takes one of the shortest paths, by a hash. Otherwise it is spread over all of
  /// them, in proportion to what each can carry.
  bool hashes = false;
  int flows = 1;  ///< Of a connection. Each has a path and a fair share of its own.
};

/// Where a connection begins or ends.
struct RouteEnd {
  static constexpr int kNvSwitch = -2;

  int host = kNone;
  const fabric::IntraHost* intra_host = nullptr;
  int gpu = kNone;   ///< Or `kNvSwitch`.
  int net = kNone;   ///< Without one, all the host's NICs.
  int node = kNone;  ///< A switch of the mesh, instead of a host.
};

struct Route {
  fabric::LinkUses uses{};
  double latency = 0;
};

class Network {
 public:
  /// Where several bind alike, the earlier kind is named.
  enum class Kind : std::uint8_t { between_switches, from_host, to_host, in_host };

  struct Name {
    std::string from;  ///< Of one cable.
    std::string to;
    std::string all;  ///< Such as "leaf0 -> spine[0-3]".
    int cables = 1;
  };

  /// The cluster must outlive it.
  Network(const fabric::Cluster& cluster, Routing routing);

  [[nodiscard]] const fabric::Cluster& cluster() const { return cluster_; }
  [[nodiscard]] Routing routing() const { return routing_; }
  [[nodiscard]] const fabric::SwitchGraph& switch_graph() const { return graph_; }

  /// Links in hosts come last, and are added as routes need them.
  [[nodiscard]] std::size_t links() const { return links_.size(); }
  /// Payload bytes a second.
  [[nodiscard]] double capacity(int link) const { return links_[link].capacity; }
  [[nodiscard]] Kind kind(int link) const { return links_[link].kind; }
  /// `kNone` between switches.
  [[nodiscard]] int host_of(int link) const { return links_[link].host; }
  /// Among the mesh's edges, the host's NICs, or the links of its inside.
  [[nodiscard]] int index_of(int link) const { return links_[link].index; }
  /// Null unless it is in a host with GPUs.
  [[nodiscard]] const fabric::IntraHost* intra_host_of(int link) const {
    return links_[link].intra_host;
  }
  [[nodiscard]] Name name(int link) const;

  /// `key` decides among paths if they are hashed.
  std::optional<Route> route(const RouteEnd& from, const RouteEnd& to, std::uint64_t key);
  /// The node of the first switch that the end is plugged into, or `kNone`.
  [[nodiscard]] int first_hop(const RouteEnd& end) const;

 private:
  struct Link {
    double capacity;
    Kind kind;
    int host = kNone;
    int index = 0;
    const fabric::IntraHost* intra_host = nullptr;
  };
  /// A way from an end into the mesh.
  struct Port {
    int node;
    int link = kNone;  // Out of the host; the next leads in.
    double capacity = 1;
    double latency = 0;
  };

  [[nodiscard]] std::vector<Port> ports_of(const RouteEnd& end) const;
  int first_link_in(const RouteEnd& end);
  void add_intra_host(Route& route, const RouteEnd& end, const fabric::LinkUses& uses);
  bool add_cables(Route& route, int from, int to) const;
  bool add_fabric(Route& route, const RouteEnd& from, const RouteEnd& to, std::uint64_t key);
  const Route& spread(int from, int to);
  Route hashed(int from, int to, std::uint64_t key);

  const fabric::Cluster& cluster_;
  Routing routing_;
  fabric::SwitchGraph graph_;
  std::vector<Link> links_;
  std::vector<int> first_nic_link_;  // By host.
  std::map<std::pair<int, const fabric::IntraHost*>, int> first_inner_link_;
  std::unordered_map<std::int64_t, Route> spread_;
};

}  // namespace ringway::simulate

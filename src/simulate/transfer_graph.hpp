// Tasks and streams, compiled into flat lists of steps, connections and links.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "simulate/operation.hpp"

namespace ringway::simulate {

inline constexpr std::size_t kMaxConnections = 1'200'000;

/// In the order that data passes through them.
enum class Phase : std::uint8_t {
  reduce_in_host,
  reduce_between_hosts,
  copy_between_hosts,
  copy_in_host
};
inline constexpr int kPhases = 4;

struct TransferGraph {
  /// A step that has messages. Its `ports` are those that it awaits, and then those that it sends
  /// on.
  struct Move {
    int first_port;
    int first_target;
    int end_port;
    int times;
    int lag;
    bool is_reducing;
    double bytes;  ///< Of what it sends.
  };
  /// One participant's moves on one channel, which follow each other.
  struct Lane {
    int first_move;
    int end_move;
    int task;
    int strand;  ///< The same for all lanes of a task's channel.
    double overhead;
  };
  /// It carries its messages one after the other. That of a stream has no receiver, and no end.
  struct Connection {
    int source;  ///< The task, or the stream counted on from the tasks.
    int receiver = kNone;
    int first_use = 0;
    int end_use = 0;
    double latency = 0;
    double weight = 1;
    bool is_between_hosts = true;
  };

  /// Throws if some route is missing. `seed` is for hashed routes.
  TransferGraph(Network& network, std::span<const Operation> all_tasks, std::uint64_t seed);

  [[nodiscard]] std::span<const fabric::LinkUse> uses_of(const Connection& connection) const {
    return {uses.data() + connection.first_use, uses.data() + connection.end_use};
  }
  [[nodiscard]] bool is_own(int source) const {
    return source < std::ssize(tasks) && !tasks[source].is_background;
  }

  std::span<const Operation> tasks;
  std::vector<Lane> lanes;
  std::vector<Move> moves;
  std::vector<int> ports;
  std::vector<Connection> connections;
  int strands = 0;

  // Links are numbered anew, and only those in use.
  fabric::LinkUses uses;
  std::vector<double> capacities;
  std::vector<int> network_links;  ///< `kNone` for what stands for a stream's rate.
};

}  // namespace ringway::simulate

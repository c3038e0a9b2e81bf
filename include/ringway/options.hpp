#pragma once

#include <chrono>
#include <cstddef>

namespace ringway {

enum class Algorithm : int {
  automatic = 0,
  ring = 1,
  tree = 2,
  halving_doubling = 3,
  direct = 4,  ///< `one_shot` or `two_shot`, by size.
  two_level = 5,
  one_shot = 6,
  two_shot = 7,
  recursive_doubling = 8,
};

enum class Transport : int {
  automatic = 0,  ///< Shared memory within a host, TCP between hosts.
  tcp = 1,        ///< Between all ranks.
  ucx = 2,        ///< Between all ranks.
  shm_ucx = 3,    ///< Shared memory within a host, UCX between hosts.
};

/// A field left as it is takes its value from the environment variable named beside it. All ranks
/// must agree on `algorithm`, `transport`, `chunk_bytes`, `reproducible`, `payload_limit`,
/// `secret`, `connections` and what `cluster` says.
struct Options {
  std::size_t struct_size = sizeof(Options);  ///< Lets later versions add fields. Leave it alone.
  /// RINGWAY_TIMEOUT, else 10 minutes: the longest that a rank waits without progress.
  std::chrono::milliseconds timeout{0};
  /// RINGWAY_HOST, else the machine's name. Ranks with different names never share memory.
  const char* host = nullptr;
  /// RINGWAY_CHUNK_SIZE, else derived from the caches: the largest single message.
  std::size_t chunk_bytes = 0;
  Algorithm algorithm = Algorithm::automatic;  ///< RINGWAY_ALGORITHM
  Transport transport = Transport::automatic;  ///< RINGWAY_TRANSPORT
  /// RINGWAY_REPRODUCIBLE: every reduction follows one order over the rank numbers.
  bool reproducible = false;
  /// RINGWAY_PAYLOAD_LIMIT, else 1 GiB: the largest payload of `all_reduce_v`, merged or not.
  std::size_t payload_limit = 0;

  /// RINGWAY_COORDINATOR, as "host:port". If set, this process joins as a party of a federation.
  const char* coordinator = nullptr;
  // The paths of a federation's PEM files.
  const char* certificate = nullptr;  ///< RINGWAY_CERTIFICATE
  const char* key = nullptr;          ///< RINGWAY_KEY
  const char* authority = nullptr;    ///< RINGWAY_AUTHORITY

  /// RINGWAY_NCCL, else "libnccl.so.2": the file to load at the first call on a GPU.
  const char* nccl = nullptr;

  /// RINGWAY_SECRET: what a process must know to join the job or to talk to its ranks.
  const char* secret = nullptr;
  /// RINGWAY_INTERFACES, such as "eth" or "^docker", else the one that leads to rank 0.
  const char* interfaces = nullptr;
  /// RINGWAY_PORTS, such as "40000-40099", else any: where ranks listen.
  const char* ports = nullptr;
  /// RINGWAY_CONNECTIONS, else 2: the TCP connections that share a long transfer between hosts.
  std::size_t connections = 0;
  /// RINGWAY_HOST_TIMEOUT, else 20 seconds: a host that is silent for so long counts as cut off.
  std::chrono::milliseconds host_timeout{0};

  /// RINGWAY_CLUSTER: a cluster file. Algorithms and orders are then planned for its fabric.
  const char* cluster = nullptr;
  /// RINGWAY_TRACE: a folder, in which each rank records its calls and steps.
  const char* trace = nullptr;
};

}  // namespace ringway

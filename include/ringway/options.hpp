// This header defines the settings of a communicator.
#pragma once

#include <chrono>
#include <cstddef>

namespace ringway {

enum class Algorithm : int {
  automatic = 0,
  ring = 1,
  tree = 2,
  halving_doubling = 3,
  direct = 4,  ///< Ringway chooses `one_shot` or `two_shot` by the size.
  two_level = 5,
  one_shot = 6,
  two_shot = 7,
  recursive_doubling = 8,
};

enum class Transport : int {
  automatic = 0,  ///< Ranks use shared memory within a host, and TCP between hosts.
  tcp = 1,        ///< All ranks use TCP, even within a host.
  ucx = 2,        ///< All ranks use UCX, even within a host.
  shm_ucx = 3,    ///< Ranks use shared memory within a host, and UCX between hosts.
};

/// A field that you do not set takes its value from the environment variable named beside it. All
/// ranks must agree on `algorithm`, `transport`, `chunk_bytes`, `reproducible`, `payload_limit`,
/// `secret`, `connections` and the contents of the `cluster` file.
struct Options {
  std::size_t struct_size = sizeof(Options);  ///< It lets later versions add fields. Do not set it.
  /// RINGWAY_TIMEOUT is the longest time that a rank waits without progress. The default is 10 min.
  std::chrono::milliseconds timeout{0};
  /// RINGWAY_HOST replaces the machine's name. Ranks with different names never share memory.
  const char* host = nullptr;
  /// RINGWAY_CHUNK_SIZE is the size of the largest message. By default it suits the transport.
  std::size_t chunk_bytes = 0;
  Algorithm algorithm = Algorithm::automatic;  ///< RINGWAY_ALGORITHM
  Transport transport = Transport::automatic;  ///< RINGWAY_TRANSPORT
  /// RINGWAY_REPRODUCIBLE makes every reduction combine the ranks in one fixed order.
  bool reproducible = false;
  /// RINGWAY_PAYLOAD_LIMIT limits each payload and merge of `all_reduce_v`. The default is 1 GiB.
  std::size_t payload_limit = 0;

  /// RINGWAY_COORDINATOR is a "host:port". If it is set, this process joins that federation.
  const char* coordinator = nullptr;
  // These are the paths of a federation's PEM files.
  const char* certificate = nullptr;  ///< RINGWAY_CERTIFICATE
  const char* key = nullptr;          ///< RINGWAY_KEY
  const char* authority = nullptr;    ///< RINGWAY_AUTHORITY

  /// RINGWAY_NCCL is the file that the first call on a GPU loads. The default is "libnccl.so.2".
  const char* nccl = nullptr;

  /// RINGWAY_SECRET is a text that a process must know to join the job or to talk to its ranks.
  const char* secret = nullptr;
  /// RINGWAY_INTERFACES selects network interfaces, such as "eth" or "^docker". The default is the
  /// interface that leads to rank 0.
  const char* interfaces = nullptr;
  /// RINGWAY_PORTS limits the ports on which ranks listen, such as "40000-40099".
  const char* ports = nullptr;
  /// RINGWAY_CONNECTIONS is the number of TCP connections that a long transfer between hosts is
  /// striped over. The default is 2.
  std::size_t connections = 0;
  /// RINGWAY_HOST_TIMEOUT is the time after which a silent host counts as unreachable. The default
  /// is 20 seconds.
  std::chrono::milliseconds host_timeout{0};

  /// RINGWAY_CLUSTER is a cluster file. Algorithms and host orders are then tuned to its fabric.
  const char* cluster = nullptr;
  /// RINGWAY_TRACE is a folder in which each rank records its calls and steps.
  const char* trace = nullptr;
};

}  // namespace ringway

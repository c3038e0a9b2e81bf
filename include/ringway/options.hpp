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
  tcp = 1,
  ucx = 2,
};

/// A field left as it is takes its value from the environment variable named beside it. All ranks
/// must agree on `algorithm`, `transport`, `chunk_bytes`, `reproducible` and `payload_limit`.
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
};

}  // namespace ringway

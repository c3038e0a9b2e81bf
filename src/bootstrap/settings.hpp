// The options, completed from the environment.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <string>

#include <ringway/options.hpp>

#include "base/units.hpp"
#include "fabric/cluster.hpp"
#include "os/address.hpp"
#include "transport/tls/tls.hpp"

namespace ringway::bootstrap {

inline constexpr int kMaxConnections = 64;

/// What ranks must agree on: values, by the names that an error gives them.
using Terms = std::map<std::string, std::string>;

struct Settings {
  Duration timeout = std::chrono::minutes{10};
  std::string host;
  std::size_t chunk_bytes = 0;  ///< 0 leaves it to the plan.
  Algorithm algorithm = Algorithm::automatic;
  Transport transport = Transport::automatic;
  bool reproducible = false;
  std::size_t payload_limit = kGiB;
  std::string coordinator{};  ///< Empty outside a federation.
  transport::Credentials credentials{};
  std::string secret{};
  std::string interfaces{};  ///< Empty leaves it to the route to rank 0.
  os::PortRange ports{};
  std::size_t connections = 0;  ///< 0 leaves it to the route.
  Duration host_timeout = std::chrono::seconds{20};
  std::shared_ptr<const fabric::Cluster> cluster{};
  std::string cluster_digest = "none";
  std::string trace{};  ///< A folder, or empty.

  /// Fills what `given` leaves open from the environment, and checks the result.
  static Settings from(const Options& given);
  /// Those that all ranks must share, as the variables that would set them.
  [[nodiscard]] Terms shared_part() const;
  [[nodiscard]] bool uses_ucx() const {
    return transport == Transport::ucx || transport == Transport::shm_ucx;
  }
  [[nodiscard]] bool shares_memory() const {
    return transport == Transport::automatic || transport == Transport::shm_ucx;
  }
  /// How long a wait may last before it is worth a warning.
  [[nodiscard]] Duration long_wait() const {
    return std::min<Duration>(timeout / 4, std::chrono::minutes{1});
  }
};

}  // namespace ringway::bootstrap

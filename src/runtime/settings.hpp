// Everything that Ringway reads from the environment.
#pragma once

#include <string>

#include <ringway/options.hpp>

#include "base/units.hpp"
#include "transport/tls.hpp"

namespace ringway {

inline constexpr int kMostRanks = 65536;

struct Settings {
  Duration timeout = std::chrono::minutes{10};
  std::string host;
  std::size_t chunk_bytes = 0;  ///< 0 leaves it to the plan.
  Algorithm algorithm = Algorithm::automatic;
  Transport transport = Transport::automatic;
  bool reproducible = false;
  std::size_t payload_limit = kGiB;
  std::string coordinator{};  ///< Empty outside a federation.
  Credentials credentials{};
  std::string nccl = "libnccl.so.2";

  /// Fills what `given` leaves open from the environment, and checks the result.
  static Settings from(const Options& given);
  /// Those that all ranks must share, as the variables that would set them.
  [[nodiscard]] std::string shared_part() const;
};

/// The file that RINGWAY_GPU_MODULE names, or else `usual`.
std::string gpu_module(const char* usual);

/// A rank's place in a job.
struct Membership {
  int rank = 0;
  int size = 1;
  std::string address;  ///< Where rank 0 listens; unused in a job of one.

  /// From the innermost launcher that has set variables. With none, a job of one.
  static Membership from_environment();
  void check() const;
};

}  // namespace ringway

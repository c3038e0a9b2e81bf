// All that the expected figures take from outside the topology. docs/explain.md gives the sources.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/names.hpp"

namespace ringway::explain {

enum class Technology : std::uint8_t {
  nvlink,
  nvls_hopper,
  nvls_blackwell,
  nvls_domain,  ///< Across the hosts of an NVLink domain.
  tree,         ///< A tree's chain inside each of three hosts or more.
  xgmi,
  pcie,
  network,
};
inline constexpr auto kTechnologies = std::to_array<Named<Technology>>({
    {"nvlink", Technology::nvlink},
    {"nvls-hopper", Technology::nvls_hopper},
    {"nvls-blackwell", Technology::nvls_blackwell},
    {"nvls-domain", Technology::nvls_domain},
    {"tree", Technology::tree},
    {"xgmi", Technology::xgmi},
    {"pcie", Technology::pcie},
    {"network", Technology::network},
});
inline Names<Technology> names_of(Technology /*tag*/) { return kTechnologies; }

/// What large messages reach: of the network's line rate, and inside a host of the rate that NCCL
/// gives the link.
struct Efficiencies {
  std::array<double, kTechnologies.size()> shares{0.97, 0.84, 0.74, 0.6, 0.57, 0.94, 0.95, 0.88};

  double& operator[](Technology of) { return shares.at(static_cast<std::size_t>(of)); }
  double operator[](Technology of) const { return shares.at(static_cast<std::size_t>(of)); }
};

/// The MI350's links over the MI300's, to which RCCL gives the same rate.
inline constexpr double kFasterXgmi = 1.2;

/// NCCL's three: LL, LL128 and Simple. Times are for one hop, in seconds.
struct Protocol {
  double share;  ///< Of the bandwidth.
  double start;
  double over_nvlink;
  double over_pcie;
  double over_network;
};
inline constexpr std::array kProtocols{Protocol{0.25, 6.6e-6, 0.6e-6, 1.0e-6, 5e-6},
                                       Protocol{0.8, 14e-6, 1.9e-6, 2.5e-6, 8.5e-6},
                                       Protocol{1, 8.4e-6, 3.4e-6, 5.7e-6, 14e-6}};

/// Through an NVSwitch that reduces, and back.
inline constexpr double kNvlsSeconds = 25e-6;
/// One thread starts its GPUs' kernels one after the other.
inline constexpr double kLaunchSeconds = 3e-6;
/// What a hop takes longer than over InfiniBand, RoCE or Slingshot.
inline constexpr double kEfaSeconds = 25e-6;

}  // namespace ringway::explain

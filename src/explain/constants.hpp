// Every constant on which the expected figures rest, apart from the topology. docs/explain.md gives
// the source of each.
#pragma once

#include <array>
#include <cstdint>

#include "base/names.hpp"

namespace ringway::explain {

/// The kinds of bottleneck that have an efficiency of their own.
enum class Technology : std::uint8_t {
  nvlink,
  nvls_hopper,
  nvls_blackwell,
  nvls_domain,  ///< NVLS runs across the hosts of an NVLink domain.
  tree,         ///< A tree on three or more hosts forms a chain inside each host.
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

/// The fraction of a link's rate that large messages reach. For the network, that rate is the line
/// rate. Inside a host, it is the rate that NCCL assigns to the link.
struct Efficiencies {
  std::array<double, kTechnologies.size()> values{0.97, 0.84, 0.74, 0.6, 0.57, 0.94, 0.95, 0.88};

  double& operator[](Technology of) { return values.at(static_cast<std::size_t>(of)); }
  double operator[](Technology of) const { return values.at(static_cast<std::size_t>(of)); }
};

/// The MI350's links are this much faster than the MI300's, although RCCL gives both the same rate.
inline constexpr double kMi350XgmiSpeedup = 1.2;

/// One of NCCL's protocols. Times are in seconds.
struct Protocol {
  double efficiency;  ///< The fraction of the bandwidth that the protocol reaches.
  double base_latency;
  double nvlink_hop;
  double pcie_hop;
  double network_hop;
};
/// The protocols are LL, LL128 and Simple.
inline constexpr std::array kProtocols{Protocol{0.25, 6.6e-6, 0.6e-6, 1.0e-6, 5e-6},
                                       Protocol{0.8, 14e-6, 1.9e-6, 2.5e-6, 8.5e-6},
                                       Protocol{1, 8.4e-6, 3.4e-6, 5.7e-6, 14e-6}};

/// A round trip through an NVSwitch that reduces takes this long.
inline constexpr double kNvlsSeconds = 25e-6;
/// A thread launches its GPUs' kernels one after the other, and each launch takes this long.
inline constexpr double kLaunchSeconds = 3e-6;
/// A hop over EFA takes this much longer than a hop over InfiniBand, RoCE or Slingshot.
inline constexpr double kEfaSeconds = 25e-6;

}  // namespace ringway::explain

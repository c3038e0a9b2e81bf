// Selects the network interfaces that carry a job's traffic, and pairs the interfaces of two hosts.
// A rail is one selected interface. A job with several rails stripes long messages over all of
// them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "os/address.hpp"

namespace ringway::os {

inline constexpr std::size_t kMaxRails = 16;

/// An interface's address, and the length of its subnet's prefix in bits.
struct Rail {
  Address address;
  int prefix = 128;
};

struct Interface {
  std::string name;
  Rail rail;
};

/// Returns one entry for each address of each running interface, except link-local IPv6 addresses.
std::vector<Interface> list_interfaces();

/// Returns one address of each interface that `list` selects, and prefers IPv4. The items of the
/// list are name prefixes, addresses or subnets. A leading '^' excludes the items, and a leading
/// '=' makes names exact. Loopback is used only if nothing else is selected. Throws if nothing is
/// selected.
std::vector<Rail> select_rails(std::string_view list, std::span<const Interface> interfaces);

struct Route {
  std::optional<Address> from;  ///< This is empty if there is only one route: the system chooses.
  Address to;
};

/// Pairs the rails that are in the same subnet. If none are, it pairs the rails in their order. The
/// result has at least one route.
std::vector<Route> pair_rails(std::span<const Rail> from, std::span<const Rail> to);

}  // namespace ringway::os

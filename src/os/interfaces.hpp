// Which of a host's network interfaces carry a job, and how two hosts' interfaces pair up.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "os/address.hpp"

namespace ringway::os {

inline constexpr std::size_t kMaxRails = 16;

/// An address, with the length of its subnet's prefix.
struct Rail {
  Address address;
  int prefix = 128;
};

struct Interface {
  std::string name;
  Rail rail;
};

/// An entry for each address of this host's interfaces that are up, but for link-local IPv6.
std::vector<Interface> list_interfaces();

/// One address, IPv4 if there is a choice, from each interface that `list` selects. It holds
/// prefixes of names, addresses and subnets. A leading '^' excludes them, and '=' makes names
/// exact. Loopback counts only if nothing else does. Throws if nothing does.
std::vector<Rail> select_rails(std::string_view list, std::span<const Interface> interfaces);

struct Route {
  std::optional<Address> from;  ///< Left to the system if there is only one route.
  Address to;
};

/// Pairs the rails that share a subnet, or if none do, all in order. There is at least one route.
std::vector<Route> pair_rails(std::span<const Rail> from, std::span<const Rail> to);

}  // namespace ringway::os

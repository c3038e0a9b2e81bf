// IPv4 and IPv6 addresses with their ports.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "os/file_descriptor.hpp"

namespace ringway::os {

/// What a user gives as "host:port", "[IPv6]:port" or a host alone.
struct HostAndPort {
  std::string host;
  int port = 0;  ///< 0 if none was given.

  static HostAndPort parse(std::string_view text);
  /// The same, and the port must be there.
  static HostAndPort parse_whole(std::string_view text);
};

/// From `first` to `last`. The default leaves the choice to the system.
struct PortRange {
  int first = 0;
  int last = 0;

  /// "40000-40099", or one port. `what` names the setting, for the error.
  static PortRange parse(std::string_view what, std::string_view text);
  [[nodiscard]] int size() const { return last - first + 1; }
  /// Up to `most` ports in a row, from one that `seed` picks, wrapping round.
  [[nodiscard]] std::vector<int> from(std::uint64_t seed, int most) const;
};

class Address {
 public:
  /// An IPv4 address in IPv6's clothes becomes a plain one.
  explicit Address(const sockaddr& raw);
  /// All the addresses of a host; at least one.
  static std::vector<Address> resolve(const HostAndPort& place);
  /// Nothing unless `host` is written in digits.
  static std::optional<Address> numeric(const std::string& host);
  /// The inverse of `text`. It asks no name server.
  static Address parse(std::string_view text);
  static Address loopback();
  /// All of this host's interfaces, in both families.
  static Address everywhere();
  static Address local_end(const FileDescriptor& socket);
  static Address remote_end(const FileDescriptor& socket);

  [[nodiscard]] std::string host() const;
  [[nodiscard]] int port() const { return ntohs(storage_.sin6_port); }
  [[nodiscard]] std::string text() const;
  [[nodiscard]] Address with_port(int port) const;

  [[nodiscard]] bool is_ipv6() const { return storage_.sin6_family == AF_INET6; }
  [[nodiscard]] bool is_loopback() const;
  [[nodiscard]] bool is_everywhere() const;
  /// The 4 or 16 bytes of the host.
  [[nodiscard]] std::span<const std::uint8_t> bytes() const;
  /// Whether both are of one family, and agree in their first `bits`; by default, in all.
  [[nodiscard]] bool shares_prefix(const Address& other, int bits = 128) const;

  [[nodiscard]] const sockaddr* raw() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  [[nodiscard]] socklen_t length() const {
    return is_ipv6() ? sizeof(sockaddr_in6) : sizeof(sockaddr_in);
  }

 private:
  sockaddr_in6 storage_{};  // Or a sockaddr_in, which has its family and port in the same places.
};

}  // namespace ringway::os

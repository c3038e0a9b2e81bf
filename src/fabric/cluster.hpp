// Hosts, switches, the links between them, and whatever else uses those links.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/collective.hpp"
#include "fabric/inside.hpp"

namespace ringway::fabric {

inline constexpr int kMostSwitches = 65536;
inline constexpr int kMostLinks = 1 << 20;  ///< Of NICs, and as many between switches.
inline constexpr int kMostNics = 256;       ///< Of one host.
inline constexpr int kMostRanksOnHost = 1024;

// What a description leaves out. Times are in seconds.
inline constexpr Rate kUsualRate = Rate::of_bits(100e9);
inline constexpr Rate kUsualMemoryRate = Rate::of_bytes(40e9);
inline constexpr double kUsualLatency = 1e-6;
inline constexpr double kUsualOverhead = 5e-6;

/// One cable, alike in both directions.
struct Wire {
  Rate line_rate = kUsualRate;
  double efficiency = 1;
  double latency = kUsualLatency;

  /// Payload bytes a second.
  [[nodiscard]] double capacity() const { return line_rate.bytes_per_second() * efficiency; }
};

struct Nic {
  Wire wire;
  int to_switch = kNone;
  int to_host = kNone;  ///< Instead, for a cable between two hosts. Hosts do not forward.
};

struct Host {
  std::string name;
  int line = 0;
  int ranks = 1;
  std::vector<Nic> nics{};
  Rate memory = kUsualMemoryRate;  ///< Shared by its ranks' messages to each other.
  std::shared_ptr<const Inside> inside{};
  std::shared_ptr<const Inside> inside_alone{};  ///< For a job without other hosts.
};

struct Switch {
  std::string name;
  int line = 0;
};

struct Link {
  int left;  ///< Switches.
  int right;
  Wire wire;
  int count = 1;
};

/// A transfer that never ends.
struct Stream {
  std::string name;
  int from;
  int to;
  std::optional<Rate> most;  ///< As line rate.
  int line = 0;
};

/// Another job's collective, called again and again.
struct Rival {
  std::string name;
  Collective collective;
  std::size_t bytes;
  std::string algorithm;
  std::vector<int> hosts;
  int line = 0;
};

class Cluster {
 public:
  std::string name;
  std::vector<Host> hosts;
  std::vector<Switch> switches;
  std::vector<Link> links;
  std::vector<Stream> streams;
  std::vector<Rival> rivals;
  double overhead = kUsualOverhead;  ///< Of a step that sends.
  std::vector<std::string> assumptions;

  // These throw for a name that is unfit or taken, and past the limits.
  int add_host(Host host);
  /// Or finds it.
  int add_switch(const std::string& switch_name, int line);
  void add_nic(int host, const Nic& nic);
  void add_link(const Link& link);
  /// Notes it once.
  void assume(std::string text);

  /// `kNone` if there is none. Letter case matters only where two hosts differ in nothing else.
  [[nodiscard]] int find_host(std::string_view host_name) const;
  /// Throws for an unknown name.
  [[nodiscard]] std::vector<int> hosts_in(std::string_view list) const;
  [[nodiscard]] std::vector<int> hosts_with_ranks() const;
  /// Those with one link and no host, which a misspelt name makes.
  [[nodiscard]] std::vector<int> dead_ends() const;
  /// Throws, with a line and a cause, unless links join all of them.
  void require_connected(const std::vector<int>& some_hosts) const;

 private:
  using Index = std::unordered_map<std::string, int>;
  Index host_index_;
  Index lower_host_index_;
  Index switch_index_;
  int nics_ = 0;
  int cables_ = 0;
};

}  // namespace ringway::fabric

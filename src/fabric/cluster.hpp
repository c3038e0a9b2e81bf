// Hosts, switches, the links between them, and whatever else uses those links.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/collective.hpp"
#include "fabric/intra_host.hpp"

namespace ringway::fabric {

inline constexpr int kMaxSwitches = 65536;
inline constexpr int kMaxLinks = 1 << 20;  ///< Of NICs, and as many between switches.
inline constexpr int kMaxNics = 256;       ///< Of one host.
inline constexpr int kMaxRanksOnHost = 1024;

// What a description leaves out. Times are in seconds.
inline constexpr Rate kDefaultRate = Rate::of_bits(100e9);
inline constexpr Rate kDefaultMemoryRate = Rate::of_bytes(40e9);
inline constexpr double kDefaultLatency = 1e-6;
inline constexpr double kDefaultOverhead = 5e-6;

/// One cable, alike in both directions.
struct Wire {
  Rate line_rate = kDefaultRate;
  double efficiency = 1;
  double latency = kDefaultLatency;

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
  Rate memory = kDefaultMemoryRate;  ///< Shared by its ranks' messages to each other.
  std::shared_ptr<const IntraHost> intra_host{};
  std::shared_ptr<const IntraHost> intra_host_alone{};  ///< For a job without other hosts.
};

struct Switch {
  std::string name;
  int line = 0;
};

struct SwitchLink {
  int left;  ///< Switches.
  int right;
  Wire wire;
  int count = 1;
};

/// A transfer that never ends.
struct BackgroundFlow {
  std::string name;
  int from;
  int to;
  std::optional<Rate> max_rate;  ///< As line rate.
  int line = 0;
};

/// Another job's collective, called again and again.
struct BackgroundCollective {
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
  std::vector<SwitchLink> links;
  std::vector<BackgroundFlow> background_flows;
  std::vector<BackgroundCollective> background_collectives;
  double overhead = kDefaultOverhead;  ///< Of a step that sends.
  std::vector<std::string> assumptions;

  // These throw for a name that is unfit or taken, and past the limits.
  int add_host(Host host);
  /// Or finds it.
  int add_switch(const std::string& switch_name, int line);
  void add_nic(int host, const Nic& nic);
  void add_link(const SwitchLink& link);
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

// Says which ranks share a host or a part of one, and in which order rings and trees visit the
// ranks.
#pragma once

#include <span>
#include <vector>

namespace ringway::schedule {

/// The order goes host by host.
class Placement {
 public:
  /// A level, such as the sockets, has a label for each rank. Two ranks of a host are in the same
  /// part of the level if their labels are equal.
  using Level = std::vector<int>;

  /// `hosts` lists each host's ranks. Throws unless every host has a rank, and every rank from 0 up
  /// appears exactly once. The level with the largest parts comes first.
  explicit Placement(std::vector<std::vector<int>> hosts, std::vector<Level> levels = {},
                     Level cpus = {});
  /// Groups the ranks that have equal labels. Hosts come in the order of their lowest ranks.
  static Placement from_labels(std::span<const int> label_of_rank, std::vector<Level> levels = {},
                               Level cpus = {});
  static Placement on_one_host(int ranks);

  [[nodiscard]] int ranks() const { return static_cast<int>(order_.size()); }
  [[nodiscard]] int hosts() const { return static_cast<int>(hosts_.size()); }
  [[nodiscard]] std::span<const int> order() const { return order_; }
  [[nodiscard]] std::span<const int> ranks_on(int host) const { return hosts_[host]; }
  [[nodiscard]] int min_ranks_per_host() const { return min_ranks_per_host_; }
  [[nodiscard]] int max_ranks_per_host() const { return max_ranks_per_host_; }
  [[nodiscard]] const std::vector<Level>& levels() const { return levels_; }
  /// Returns each rank's CPU, if ranks share CPUs and each is bound to one. It is empty otherwise.
  [[nodiscard]] const Level& cpus() const { return cpus_; }

  struct Location {
    int host = -1;
    int local = 0;     ///< This is the index in `ranks_on(host)`.
    int position = 0;  ///< This is the index in `order()`.
  };
  [[nodiscard]] Location location(int rank) const { return locations_[rank]; }

 private:
  std::vector<std::vector<int>> hosts_;
  std::vector<Level> levels_;
  Level cpus_;
  std::vector<int> order_;
  std::vector<Location> locations_;
  int min_ranks_per_host_ = 0;
  int max_ranks_per_host_ = 0;
};

}  // namespace ringway::schedule

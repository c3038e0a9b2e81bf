#pragma once

#include <span>
#include <vector>

namespace ringway::schedule {

/// Which ranks share a host, and the order in which rings and trees visit them: host by host.
class Placement {
 public:
  /// `hosts` lists each host's ranks. Together they are every rank from 0 up, once.
  explicit Placement(std::vector<std::vector<int>> hosts);
  /// Groups the ranks that have equal labels. Hosts come in the order of their lowest ranks.
  static Placement from_labels(std::span<const int> label_of_rank);
  static Placement on_one_host(int ranks);

  [[nodiscard]] int ranks() const { return static_cast<int>(order_.size()); }
  [[nodiscard]] int hosts() const { return static_cast<int>(hosts_.size()); }
  [[nodiscard]] std::span<const int> order() const { return order_; }
  [[nodiscard]] std::span<const int> ranks_on(int host) const { return hosts_[host]; }
  [[nodiscard]] int min_ranks_per_host() const { return fewest_; }
  [[nodiscard]] int max_ranks_per_host() const { return most_; }

  struct Location {
    int host = -1;
    int local = 0;     ///< Index among the host's ranks.
    int position = 0;  ///< Index in `order`.
  };
  [[nodiscard]] Location location(int rank) const { return locations_[rank]; }

 private:
  std::vector<std::vector<int>> hosts_;
  std::vector<int> order_;
  std::vector<Location> locations_;
  int fewest_ = 0;
  int most_ = 0;
};

}  // namespace ringway::schedule

#include "schedule/placement.hpp"

#include <algorithm>
#include <map>

#include "base/errors.hpp"

namespace ringway::schedule {

Placement::Placement(std::vector<std::vector<int>> hosts, std::vector<Level> levels, Level cpus)
    : hosts_(std::move(hosts)), levels_(std::move(levels)), cpus_(std::move(cpus)) {
  for (const auto& host : hosts_) order_.insert(order_.end(), host.begin(), host.end());
  locations_.resize(order_.size());
  min_ranks_per_host_ = ranks();
  int position = 0;
  for (int host = 0; host < this->hosts(); ++host) {
    int local = 0;
    for (const int rank : hosts_[host]) {
      if (rank < 0 || rank >= ranks() || locations_[rank].host >= 0) {
        throw_invalid("rank {} is out of range or listed twice in a placement of {} ranks", rank,
                      ranks());
      }
      locations_[rank] = {.host = host, .local = local++, .position = position++};
    }
    min_ranks_per_host_ = std::min(min_ranks_per_host_, local);
    max_ranks_per_host_ = std::max(max_ranks_per_host_, local);
  }
  if (min_ranks_per_host_ == 0) throw_invalid("a placement needs a rank on every host");
}

Placement Placement::from_labels(std::span<const int> label_of_rank, std::vector<Level> levels,
                                 Level cpus) {
  std::map<int, std::size_t> host_of_label;
  std::vector<std::vector<int>> hosts;
  for (int rank = 0; const int label : label_of_rank) {
    const auto [entry, is_new] = host_of_label.emplace(label, hosts.size());
    if (is_new) hosts.emplace_back();
    hosts[entry->second].push_back(rank++);
  }
  return Placement(std::move(hosts), std::move(levels), std::move(cpus));
}

Placement Placement::on_one_host(int ranks) { return from_labels(std::vector<int>(ranks)); }

}  // namespace ringway::schedule

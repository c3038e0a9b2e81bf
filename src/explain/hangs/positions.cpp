#include "explain/hangs/positions.hpp"

#include <algorithm>

namespace ringway::explain::hangs {

Positions::Positions(const Job& job) {
  for (const Group& group : job.groups) positions_.emplace_back(group.members.size());
  std::vector<std::int64_t> latest(job.groups.size());
  std::vector<Position*> own(job.groups.size());
  for (int rank = 0; rank < std::ssize(job.ranks); ++rank) {
    for (const Call& call : job.ranks[rank].calls) own[call.group] = nullptr;
    for (const Call& call : job.ranks[rank].calls) {
      if (call.is_message()) continue;
      Position*& position = own[call.group];
      if (position == nullptr) {
        const std::vector<int>& members = job.groups[call.group].members;
        position =
            &positions_[call.group].at(std::ranges::lower_bound(members, rank) - members.begin());
      }
      if (call.sequence > 0) position->issued = std::max(position->issued, call.sequence);
      if (call.is_unfinished() && position->first_unfinished == nullptr)
        position->first_unfinished = &call;
      latest[call.group] = std::max(latest[call.group], call.sequence);
    }
  }

  for (int group = 0; group < std::ssize(job.groups); ++group) {
    for (std::size_t index = 0; const int member : job.groups[group].members) {
      Position& position = positions_[group][index++];
      const Rank& rank = job.ranks[member];
      if (!rank.has_record || position.issued != kUnknown || position.first_unfinished != nullptr)
        continue;
      if (rank.is_complete) position.issued = 0;
      // A counter that is ahead of every known call has counted messages, and says nothing.
      const auto counter = rank.issued.find(group);
      if (counter != rank.issued.end() && counter->second <= latest[group])
        position.issued = counter->second;
    }
  }
}

}  // namespace ringway::explain::hangs

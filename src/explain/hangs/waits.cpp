#include "explain/hangs/waits.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/errors.hpp"

namespace ringway::explain::hangs {
namespace {

/// In a real job, few different calls of one group are unfinished at once.
constexpr std::size_t kMaxMembersOfWaits = 256 * std::size_t{kMaxRanks};

/// Finds all waits, including the harmless ones.
class WaitFinder {
 public:
  explicit WaitFinder(const Job& job)
      : blocking(job.ranks.size()), job_(job), positions_(job), blocking_calls_(job.ranks.size()) {
    for (int rank = 0; rank < std::ssize(job.ranks); ++rank) add_rank(rank);
    for (Wait& wait : waits) wait.call->is_message() ? find_peer(wait) : find_members(wait);
  }

  std::vector<Wait> waits;
  std::vector<bool> is_awaited;  ///< Some rank of the wait has finished no later call.
  std::vector<WaitGraph::Blocking> blocking;

 private:
  /// The key of a collective is its group and number. That of a message is its group, whether it
  /// sends, its rank and its peer.
  using Key = std::tuple<int, std::int64_t, int, int>;

  static Key message_key(int group, bool sends, int caller, int target) {
    return {group, sends ? 1 : 0, caller, target};
  }

  void add_rank(int rank) {
    std::map<int, int> collective_waits;
    std::vector<std::pair<const Call*, int>> unfinished;
    for (const Call& call : job_.ranks[rank].calls) {
      if (!call.is_unfinished()) continue;
      if (call.is_message()) {
        const Key key = message_key(call.group, call.kind == Collective::send, rank, call.peer);
        unfinished.emplace_back(&call, join(key, call, rank));
      } else {
        const auto [found, is_first] = collective_waits.try_emplace(call.group);
        if (is_first)
          found->second = join({call.group, call.sequence, kUnknown, kUnknown}, call, rank);
        unfinished.emplace_back(&call, found->second);
      }
      if (!call.is_overtaken) is_awaited[unfinished.back().second] = true;
    }
    if (!unfinished.empty()) choose_blocking(rank, unfinished);
  }

  int join(const Key& key, const Call& call, int rank) {
    const auto [found, is_new] = by_key_.try_emplace(key, std::ssize(waits));
    if (is_new) {
      waits.push_back({call.group, &call});
      is_awaited.push_back(false);
    }
    Wait& wait = waits[found->second];
    if (wait.ranks.empty() || wait.ranks.back() != rank) wait.ranks.push_back(rank);
    if (!wait.call->kind) wait.call = &call;
    return found->second;
  }

  /// A GPU is held up by its oldest call, unless that is a message on a stream of its own. A caller
  /// on a CPU is held up by its latest call, unless that call was asynchronous.
  void choose_blocking(int rank, const std::vector<std::pair<const Call*, int>>& unfinished) {
    const auto on_gpu = std::ranges::find_if(unfinished, [&](const auto& entry) {
      const Call& call = *entry.first;
      return job_.groups[call.group].is_on_gpu && !(call.is_message() && call.is_overtaken);
    });
    const auto [call, wait] = on_gpu != unfinished.end() ? *on_gpu : unfinished.back();
    const bool is_only_wait = std::ranges::all_of(
        unfinished, [own = wait](const auto& entry) { return entry.second == own; });
    const bool has_order = on_gpu != unfinished.end() && job_.source != Job::Source::ras;
    blocking[rank] = {wait, has_order ? !call->is_message() : is_only_wait && !call->is_overtaken};
    if (has_order) blocking_calls_[rank] = call;
  }

  /// Returns true if the rank's GPU has yet to reach a call that the rank has issued.
  [[nodiscard]] bool is_queued(int rank, const Call* call) const {
    return blocking_calls_[rank] != nullptr && blocking_calls_[rank] < call;
  }

  void find_members(Wait& wait) {
    const Group& group = job_.groups[wait.group];
    members_seen_ += group.members.size();
    if (members_seen_ > kMaxMembersOfWaits)
      throw_invalid("the unfinished calls have more than {} members together", kMaxMembersOfWaits);
    wait.has_unknown_members = !group.has_all_members;
    const std::int64_t sequence = wait.call->sequence;
    for (std::size_t index = 0; const int member : group.members) {
      const Position& position = positions_.in(wait.group)[index++];
      const Call* const first = position.first_unfinished;
      if (!job_.ranks[member].has_record) {
        wait.silent.push_back(member);
      } else if (first != nullptr &&
                 (first->sequence == sequence || first->sequence == 0 || sequence == 0)) {
        if (is_queued(member, first)) wait.queued.push_back(member);
      } else if (position.issued == kUnknown || sequence == 0) {
        wait.unplaced.push_back(member);
      } else if (position.issued < sequence) {
        wait.absent.push_back(member);
      } else if (position.finished() < sequence) {
        wait.queued.push_back(member);
      } else {
        wait.finished.push_back(member);
        wait.furthest_finished = std::max(wait.furthest_finished, position.finished());
      }
    }
  }

  void find_peer(Wait& wait) const {
    const int peer = wait.call->peer;
    if (peer == kUnknown) {
      wait.has_unknown_members = true;
      return;
    }
    const bool sends = wait.call->kind == Collective::send;
    const auto other = by_key_.find(message_key(wait.group, !sends, peer, wait.ranks.front()));
    const bool takes_any =
        sends && by_key_.contains(message_key(wait.group, false, peer, kUnknown));
    if (!job_.ranks[peer].has_record) {
      wait.silent.push_back(peer);
    } else if (other != by_key_.end()) {
      if (is_queued(peer, waits[other->second].call)) wait.queued.push_back(peer);
    } else if (wait.call->is_matched) {
      wait.finished.push_back(peer);
    } else if (!takes_any) {
      (job_.ranks[peer].may_hide_waits ? wait.unplaced : wait.absent).push_back(peer);
    }
  }

  const Job& job_;
  Positions positions_;
  std::map<Key, int> by_key_;
  std::vector<const Call*> blocking_calls_;  // These are set only for calls on a GPU.
  std::size_t members_seen_ = 0;
};

/// A wait holds up a rank if that rank has finished no later call, or if such a wait needs that
/// rank. But a call on a CPU that other members have finished is probably about to end.
std::vector<bool> find_harmful(const Job& job, const WaitFinder& found) {
  std::vector<bool> is_harmful(found.waits.size());
  std::vector<std::vector<int>> waits_of(job.ranks.size());
  std::vector<int> todo;
  for (int index = 0; const Wait& wait : found.waits) {
    const bool is_ending =
        !wait.finished.empty() && wait.needed().empty() && !job.groups[wait.group].is_on_gpu;
    if (job.is_confirmed || (found.is_awaited[index] && !is_ending)) todo.push_back(index);
    for (const int rank : wait.ranks) waits_of[rank].push_back(index);
    ++index;
  }
  while (!todo.empty()) {
    const int index = todo.back();
    todo.pop_back();
    if (is_harmful[index]) continue;
    is_harmful[index] = true;
    for (const int rank : found.waits[index].needed()) {
      todo.insert(todo.end(), waits_of[rank].begin(), waits_of[rank].end());
      waits_of[rank].clear();
    }
  }
  return is_harmful;
}

}  // namespace

std::vector<int> Wait::needed() const {
  std::vector<int> all;
  for (const std::vector<int>* some : {&absent, &queued, &unplaced, &silent})
    all.insert(all.end(), some->begin(), some->end());
  return all;
}

WaitGraph::WaitGraph(const Job& job) : blocking_(job.ranks.size()), needing_(job.ranks.size()) {
  WaitFinder found(job);
  const std::vector<bool> is_harmful = find_harmful(job, found);
  for (int old = 0; old < std::ssize(found.waits); ++old) {
    Wait& wait = found.waits[old];
    if (!is_harmful[old]) {
      harmless_.push_back(std::move(wait));
      continue;
    }
    const int index = static_cast<int>(waits_.size());
    for (const int rank : wait.ranks) {
      if (found.blocking[rank].wait == old)
        blocking_[rank] = {index, found.blocking[rank].is_certain};
      if (blocking_[rank].wait == kUnknown) blocking_[rank].wait = index;
    }
    for (const int rank : wait.needed()) needing_[rank].push_back(index);
    waits_.push_back(std::move(wait));
  }
}

std::vector<WaitGraph::Link> WaitGraph::chains_to(const std::vector<int>& roots) const {
  std::vector<Link> links;
  std::vector<bool> is_placed(blocking_.size());
  std::vector<bool> is_followed;
  for (const int rank : roots) is_placed[rank] = true;
  const auto follow = [&](int needed, int parent, bool takes_all) {
    for (const int index : needing_[needed]) {
      if (is_followed[index]) continue;
      is_followed[index] = true;
      Link link{index, needed, {}, parent};
      for (const int rank : waits_[index].ranks) {
        if (is_placed[rank] || (!takes_all && blocking_[rank].wait != index)) continue;
        is_placed[rank] = true;
        link.ranks.push_back(rank);
      }
      if (!link.ranks.empty()) links.push_back(std::move(link));
    }
  };
  // The first pass follows only the call that holds up each rank, which gives the true chains.
  for (const bool takes_all : {false, true}) {
    is_followed.assign(waits_.size(), false);
    for (const int rank : roots) follow(rank, kUnknown, takes_all);
    for (int at = 0; at < std::ssize(links); ++at) {
      for (std::size_t member = 0; member < links[at].ranks.size(); ++member)
        follow(links[at].ranks[member], at, takes_all);
    }
  }
  return links;
}

}  // namespace ringway::explain::hangs

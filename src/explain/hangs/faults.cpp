#include "explain/hangs/faults.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <tuple>

namespace ringway::explain::hangs {
namespace {

/// Gloo's abort comes in the call with the wrong size, which its sender may just have finished.
constexpr std::size_t kRecentCalls = 2;

class FaultFinder {
 public:
  FaultFinder(const Job& job, const WaitGraph& graph) : job_(job), graph_(graph) {
    for (const Wait& wait : graph.waits()) has_unknown_members_ |= wait.has_unknown_members;
  }

  std::vector<Fault> run() && {
    for (Fault& fault : find_mismatches(job_)) add(std::move(fault));
    if (job_.is_advancing || !add_stuck_gpus()) return std::move(faults_);
    add_idle_ranks();
    add_blocked_processes();
    add_lost_processes();
    for (Fault& fault : find_cycles(job_, graph_, explained())) add(std::move(fault));
    add_calls_with_all_inside();
    add_silent_ranks();
    if (faults_.empty()) add_undecided();
    return std::move(faults_);
  }

 private:
  template <class Test>
  [[nodiscard]] std::vector<int> ranks_where(const Test& test) const {
    std::vector<int> ranks;
    for (int rank = 0; rank < std::ssize(job_.ranks); ++rank) {
      if (test(rank)) ranks.push_back(rank);
    }
    return ranks;
  }

  [[nodiscard]] bool is_idle(int rank) const {
    return job_.ranks[rank].has_record && !graph_.is_waiting(rank);
  }
  [[nodiscard]] bool is_needed(int rank) const { return !graph_.needing(rank).empty(); }
  [[nodiscard]] bool may_be_needed(int rank) const {
    return has_unknown_members_ || is_needed(rank);
  }
  [[nodiscard]] bool is_on_gpu(const Wait& wait) const { return job_.groups[wait.group].is_on_gpu; }
  [[nodiscard]] bool uses_gpus() const {
    return std::ranges::any_of(job_.groups, &Group::is_on_gpu);
  }
  [[nodiscard]] bool is_minority(std::size_t ranks) const { return 2 * ranks <= job_.ranks.size(); }

  /// Returns the wait that a rank has missed first. That is usually one whose ranks are waited for
  /// in turn, and else the one of the smallest group.
  [[nodiscard]] const Wait* first_missed(int rank) const {
    const std::vector<int>& needing = graph_.needing(rank);
    const auto best = std::ranges::min_element(needing, {}, [&](int index) {
      const Wait& wait = graph_.waits()[index];
      const bool is_blocking = graph_.blocking(wait.ranks.front()).wait == index;
      return std::tuple{!is_blocking, !is_needed(wait.ranks.front()),
                        wait.call->is_message() ? 2 : job_.groups[wait.group].members.size()};
    });
    return best == needing.end() ? nullptr : &graph_.waits()[*best];
  }

  /// A fault that has one of the culprits is explained by that culprit.
  void add(Fault fault) {
    if (!fault.is_certain &&
        std::ranges::any_of(fault.ranks, [&](int rank) { return culprits_.contains(rank); }))
      return;
    if (fault.is_certain) {
      std::erase_if(fault.ranks, [&](int rank) { return !culprits_.insert(rank).second; });
      std::erase_if(faults_, [&](const Fault& other) {
        return !other.is_certain &&
               std::ranges::find_first_of(other.ranks, fault.ranks) != other.ranks.end();
      });
    }
    if (fault.ranks.empty()) return;
    if (fault.sides.empty()) {
      const auto needed =
          std::ranges::find_if(fault.ranks, [&](int rank) { return is_needed(rank); });
      const Wait* wait = needed != fault.ranks.end() ? first_missed(*needed) : nullptr;
      if (wait == nullptr && !graph_.waits().empty()) wait = graph_.waits().data();
      if (wait != nullptr) fault.sides.push_back({wait->call, wait->ranks});
    }
    faults_.push_back(std::move(fault));
  }

  /// Marks the ranks of the faults so far, and all ranks that wait for them.
  [[nodiscard]] std::vector<bool> explained() const {
    std::vector<int> roots;
    for (const Fault& fault : faults_)
      roots.insert(roots.end(), fault.ranks.begin(), fault.ranks.end());
    std::vector<bool> is_explained(job_.ranks.size());
    for (const int rank : roots) is_explained[rank] = true;
    for (const WaitGraph::Link& link : graph_.chains_to(roots)) {
      for (const int rank : link.ranks) is_explained[rank] = true;
    }
    return is_explained;
  }

  /// A GPU that fails in a call may leave its neighbours in that call too. But they cannot also
  /// seem to be in a later call that others have finished.
  [[nodiscard]] bool is_left_behind(int rank, const Wait& wait, int index) const {
    const std::vector<Call>& calls = job_.ranks[rank].calls;
    const auto missed = std::ranges::count_if(calls, [&](const Call& call) {
      return call.group == wait.group && call.is_unfinished() && call.synchronizes() &&
             call.sequence <= wait.furthest_finished;
    });
    const bool is_alone = wait.ranks.size() == 1 && wait.absent.empty() && wait.silent.empty() &&
                          wait.unplaced.empty() && !wait.has_unknown_members;
    const bool is_oldest = graph_.blocking(rank).wait == index && wait.queued.empty();
    return job_.ranks[rank].knows_ends && !wait.call->is_message() &&
           (missed > 1 || (is_alone && (missed == 1 || is_oldest)));
  }

  /// Returns false if most ranks are behind some other rank. Their dumps are then merely older.
  bool add_stuck_gpus() {
    std::map<int, const Wait*> stuck;
    for (int index = 0; const Wait& wait : graph_.waits()) {
      for (const int rank : wait.ranks) {
        if (!wait.finished.empty() && is_on_gpu(wait) && is_left_behind(rank, wait, index) &&
            (!stuck.contains(rank) || graph_.blocking(rank).wait == index))
          stuck[rank] = &wait;
      }
      ++index;
    }
    if (!is_minority(stuck.size())) return job_.is_confirmed;
    if (stuck.empty()) return true;
    const auto ranks = std::views::keys(stuck);
    const Wait& first = *stuck.begin()->second;
    add({Cause::stuck_gpu, {ranks.begin(), ranks.end()}, true, {{first.call, first.ranks}}});
    return true;
  }

  /// If most of the job is in no call, it may have ended, and a few ranks made one call too many.
  /// That is ruled out if a group of the same kind has made a call with this number.
  [[nodiscard]] bool may_be_extra(const Wait& wait) const {
    const Group& own = job_.groups[wait.group];
    const auto is_sibling_call = [&](const Call& call) {
      const Group& other = job_.groups[call.group];
      return call.group != wait.group && call.sequence == wait.call->sequence &&
             other.description == own.description && other.members.size() == own.members.size() &&
             !call.conflicts_with(*wait.call);
    };
    return !wait.call->is_message() &&
           wait.ranks.size() <= wait.absent.size() + wait.unplaced.size() &&
           std::ranges::none_of(job_.ranks, [&](const Rank& rank) {
             return std::ranges::any_of(rank.calls, is_sibling_call);
           });
  }

  /// Returns true if the rank's latest call in the group comes from the line at which the others
  /// wait, while their own previous call does not.
  [[nodiscard]] bool has_skipped(int rank, const Wait& wait) const {
    const auto source_before = [&](int member) -> const std::string* {
      for (const Call& call : job_.ranks[member].calls | std::views::reverse) {
        if (call.group == wait.group && call.sequence + 1 == wait.call->sequence &&
            !call.is_message())
          return call.source;
      }
      return nullptr;
    };
    const std::string* const theirs = source_before(wait.ranks.front());
    return theirs != nullptr && wait.call->source != nullptr && theirs != wait.call->source &&
           source_before(rank) == wait.call->source;
  }

  void add_idle_ranks() {
    const std::vector<int> idle =
        ranks_where([&](int rank) { return is_idle(rank) && is_needed(rank); });
    if (idle.empty()) return;
    const Wait& wait = *first_missed(idle.front());
    const std::size_t all_idle = ranks_where([&](int rank) { return is_idle(rank); }).size();
    // A rank that seems idle may wait for another such rank, in a call that its record lacks.
    const bool has_silent = !std::ranges::all_of(job_.ranks, &Rank::has_record);
    const bool may_hide =
        std::ranges::any_of(idle, [&](int rank) { return job_.ranks[rank].may_hide_waits; });
    const bool may_exchange = may_hide && all_idle > 1 && !uses_gpus();
    if (!is_minority(all_idle) && may_be_extra(wait)) {
      std::vector<int> ranks;
      std::ranges::set_union(idle, wait.ranks, std::back_inserter(ranks));
      return add({may_exchange ? Cause::unrecorded_messages : Cause::lone_call,
                  ranks,
                  false,
                  {{wait.call, wait.ranks}}});
    }
    if (may_exchange) return add({Cause::unrecorded_messages, idle});
    if (may_hide && (all_idle > 1 || has_silent)) return add({Cause::unseen_ranks, idle});
    const bool skips =
        std::ranges::all_of(idle, [&](int rank) { return has_skipped(rank, *first_missed(rank)); });
    add({skips ? Cause::skipped_call : Cause::stuck_rank, idle, true});
  }

  /// RAS does not show who waits, so there a rank that does not answer always counts.
  [[nodiscard]] std::vector<int> needed_with(Life life) const {
    const bool always_counts =
        life == Life::unresponsive && job_.source != Job::Source::flight_recorder;
    return ranks_where([&](int rank) {
      return job_.ranks[rank].life == life && (always_counts || may_be_needed(rank));
    });
  }

  /// A rank that waits for its GPU may hold the GIL meanwhile, so there it can be a victim.
  void add_blocked_processes() {
    add({Cause::stopped_rank, needed_with(Life::stopped), true});
    std::vector<int> holders = needed_with(Life::holds_gil);
    const bool is_certain = !uses_gpus() || (holders.size() == 1 && faults_.empty());
    add({Cause::holds_gil, std::move(holders), is_certain});
  }

  /// A rank may end because another has failed, so it is guilty only if there is no other.
  void add_lost_processes() {
    std::vector<int> lost = needed_with(Life::unresponsive);
    const bool are_few = is_minority(lost.size());
    add({Cause::unresponsive_rank, std::move(lost), are_few});
    const std::vector<int> ended = needed_with(Life::ended);
    const bool is_only =
        ranks_where([&](int rank) { return job_.ranks[rank].life == Life::ended; }).size() == 1;
    if (!ended.empty()) add_vanished(Cause::dead_rank, ended, is_only && faults_.empty());
  }

  /// Gloo aborts a rank that gets more bytes than it expects. So a rank that has vanished may be
  /// the victim of a peer, if no third rank shows that the peer's size was right.
  void add_vanished(Cause cause, std::vector<int> ranks, bool is_certain) {
    const std::vector<int> senders = unwitnessed_peers(ranks);
    if (!senders.empty() && faults_.empty()) {
      ranks.insert(ranks.end(), senders.begin(), senders.end());
      std::ranges::sort(ranks);
      return add({Cause::dead_or_aborted, ranks});
    }
    add({is_certain || cause == Cause::dead_rank ? cause : Cause::unseen_ranks, std::move(ranks),
         is_certain});
  }

  /// Returns the ranks that lately gave one of `vanished` a size that no other call has had.
  [[nodiscard]] std::vector<int> unwitnessed_peers(const std::vector<int>& vanished) const {
    if (uses_gpus()) return {};
    std::map<std::pair<std::int64_t, const std::string*>, int> uses;
    for (const Rank& rank : job_.ranks) {
      for (const Call& call : rank.calls) ++uses[{call.elements, call.type}];
    }
    std::vector<bool> has_vanished;
    has_vanished.reserve(job_.groups.size());
    for (const Group& group : job_.groups) {
      has_vanished.push_back(std::ranges::any_of(
          group.members, [&](int member) { return std::ranges::binary_search(vanished, member); }));
    }
    const auto involves = [&](const Call& call) {
      return call.is_message() ? std::ranges::binary_search(vanished, call.peer)
                               : has_vanished[call.group];
    };
    return ranks_where([&](int rank) {
      std::map<int, std::size_t> seen;
      for (const Call& call : job_.ranks[rank].calls | std::views::reverse) {
        if (involves(call) && seen[call.group]++ < kRecentCalls && call.elements > 0 &&
            uses[{call.elements, call.type}] == 1)
          return true;
      }
      return false;
    });
  }

  void add_calls_with_all_inside() {
    const std::vector<bool> is_explained = explained();
    const auto is_unseen = [&](int rank) { return !job_.ranks[rank].has_record || is_idle(rank); };
    const bool has_unseen = !ranks_where(is_unseen).empty();
    // The messages of a batch end together, so one missing peer holds up the others.
    std::vector<bool> lacks_peer(job_.ranks.size());
    for (const Wait& wait : graph_.waits()) {
      if (wait.call->is_message() && !wait.silent.empty()) lacks_peer[wait.ranks.front()] = true;
    }
    std::set<int> inside;
    std::vector<Side> sides;
    for (const Wait& wait : graph_.waits()) {
      if (!wait.needed().empty() ||
          (wait.has_unknown_members && (has_unseen || !faults_.empty())) ||
          std::ranges::any_of(wait.ranks, [&](int rank) { return is_explained[rank]; }))
        continue;
      const int peer = wait.call->peer;
      if (peer != kUnknown && (lacks_peer[wait.ranks.front()] || lacks_peer[peer])) continue;
      inside.insert(wait.ranks.begin(), wait.ranks.end());
      if (sides.empty()) sides.push_back({wait.call, wait.ranks});
    }
    add({has_unknown_size() ? Cause::unknown_size : Cause::inside_call,
         {inside.begin(), inside.end()},
         false,
         std::move(sides)});
  }

  /// One silent rank that all chains end at is dead or stuck, unless its file was lost. Of several,
  /// one may wait for another.
  void add_silent_ranks() {
    const auto is_silent = [&](int rank) {
      return !job_.ranks[rank].has_record && job_.ranks[rank].life <= Life::running;
    };
    // Without the ends of calls, any rank may be waiting in its latest call.
    const bool may_hide = graph_.waits().empty() && job_.source == Job::Source::flight_recorder &&
                          std::ranges::any_of(job_.ranks, [](const Rank& rank) {
                            return rank.has_record && !rank.knows_ends;
                          });
    const std::vector<int> ranks = ranks_where([&](int rank) {
      const bool may_be_member = has_unknown_members_ && faults_.empty() && is_idle(rank);
      return may_be_member || (is_silent(rank) && (may_be_needed(rank) || may_hide));
    });
    if (ranks.empty()) return;
    const bool is_only = ranks.size() == 1 && ranks_where([&](int rank) {
                                                return !job_.ranks[rank].has_record;
                                              }) == ranks;
    add_vanished(Cause::silent_rank, ranks,
                 is_only && faults_.empty() && is_needed(ranks.front()) && !has_unknown_size());
  }

  [[nodiscard]] bool has_unknown_size() const {
    return job_.source == Job::Source::torch_log &&
           std::ranges::none_of(job_.groups, &Group::has_all_members);
  }

  void add_undecided() {
    std::vector<int> ranks =
        ranks_where([&](int rank) { return graph_.is_waiting(rank) && is_needed(rank); });
    if (ranks.empty()) ranks = ranks_where([&](int rank) { return graph_.is_waiting(rank); });
    add({Cause::undecided_hang, std::move(ranks)});
  }

  const Job& job_;
  const WaitGraph& graph_;
  bool has_unknown_members_ = false;
  std::vector<Fault> faults_;
  std::set<int> culprits_;
};

}  // namespace

std::vector<Fault> find_faults(const Job& job, const WaitGraph& graph) {
  std::vector<Fault> faults = FaultFinder(job, graph).run();
  for (Fault& fault : faults) {
    // The counts of a sound job differ at most moments, so one answer of RAS proves nothing.
    const bool is_one_answer = job.source == Job::Source::ras && !job.is_confirmed &&
                               fault.cause != Cause::unresponsive_rank;
    if (is_one_answer) fault.cause = Cause::behind_in_ras;
    fault.is_certain &= !is_one_answer && !job.has_local_ranks;
  }
  // Any other fault, such as a missing dump, may be the reason why a call does not end.
  std::ranges::stable_sort(faults, {}, [](const Fault& fault) {
    return std::pair{!fault.is_certain, fault.cause == Cause::inside_call};
  });
  return faults;
}

}  // namespace ringway::explain::hangs

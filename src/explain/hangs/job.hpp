// All the evidence on a job, joined into one picture with global ranks.
//
// The most exact source gives the calls: the flight recorder, or else NCCL's log, or else RAS.
// PyTorch's log adds a call for each rank that timed out but has no unfinished call yet. The other
// sources add hosts, stacks, and the states of the processes.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "explain/hangs/input.hpp"

namespace ringway::explain::hangs {

struct Rank {
  std::string host{};
  Life life = Life::unknown;
  const std::string* source = nullptr;  ///< A watcher saw the rank at this line.
  std::string exception{};

  /// A rank without a record is *silent*. `silence` then completes the sentence "Rank 3 ...".
  bool has_record = false;
  std::string_view silence = "left no record";
  std::vector<Call> calls{};  ///< No call's state is unknown.
  bool is_complete = false;   ///< The record has all calls since the job began.
  /// For some groups, this has the number of the latest collective that the rank issued.
  std::map<int, std::int64_t> issued{};
  /// The record may lack the call in which the rank waits.
  bool may_hide_waits = false;
  /// The record says which calls have finished. Otherwise that was inferred from the other ranks.
  bool knows_ends = false;

  [[nodiscard]] bool is_waiting() const;
};

struct Job {
  enum class Source { flight_recorder, nccl_log, ras, torch_log };

  Source source = Source::torch_log;
  std::vector<Group> groups{};  ///< Their members are sorted.
  std::vector<Rank> ranks{};
  /// A timeout, a watcher or two equal answers of RAS show that the job stands still.
  bool is_confirmed = false;
  /// The records are from different moments of a job that was advancing.
  bool is_advancing = false;
  bool has_local_ranks = false;  ///< The ranks count within a group, which may not be the job.
  std::vector<std::string> notes{};
};

/// Returns true if the input tells of any call or timeout.
bool has_evidence(const Input& input);

/// The result points into `input`.
Job join_evidence(const Input& input);

// These are the parts of `join_evidence`, in dump_calls.cpp, nccl_calls.cpp and logged_calls.cpp.
void add_dumps(const Input& input, Job& job);
/// Adds the hosts and the states of the processes, and with `adds_calls` also the calls.
void add_nccl_record(const NcclRecord& record, bool adds_calls, Job& job);
/// `knows_size` is true if other evidence has shown how many ranks the job has.
void add_logged_calls(const Input& input, bool knows_size, Job& job);

}  // namespace ringway::explain::hangs

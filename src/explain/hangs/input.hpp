// This header defines what each kind of evidence says about a job, as plain data. Nothing here is
// inferred: job.hpp joins the pieces.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/aligned_buffer.hpp"
#include "explain/hangs/call.hpp"

namespace ringway::explain::hangs {

/// The state of a rank's process.
enum class Life {
  unknown,
  running,
  holds_gil,     ///< One of its threads does not let the others run.
  stopped,       ///< A signal or a debugger has stopped it.
  ended,         ///< It has crashed or exited. This may be the result of another rank's failure.
  unresponsive,  ///< Its host is lost, or something has killed or frozen all its processes.
};

/// The flight recorder of one backend on one rank.
struct Dump {
  std::string input;
  int rank = 0;
  bool is_cut_off = false;  ///< Such a dump has lost its latest calls, so nothing else is kept.
  std::string backend{};    ///< It is empty if the dump has no calls.
  std::vector<Call> calls{};
  bool is_complete = false;       ///< The dump has every call since the job began.
  bool has_frames = false;        ///< JSON has none.
  bool omits_messages = false;    ///< Gloo recorded no send or receive before PyTorch 2.16.
  bool counts_from_zero = false;  ///< This applies to `counters`, from PyTorch 2.16 on.
  double last_seconds = 0;        ///< This is the wall-clock time of the latest call.
  /// For some groups, this has the number of the latest call or message that was issued.
  std::vector<std::pair<int, std::int64_t>> counters{};
};

/// What PyTorch printed for one rank.
struct LoggedRank {
  /// The oldest call that timed out. Its group is described by the members below.
  std::optional<Call> timed_out{};
  std::string group_name{};
  std::string group_description{};
  int rank_in_group = kUnknown;

  /// The counts of one group, which a rank prints when another rank tells it to dump.
  struct Counts {
    std::string group_name;
    std::int64_t issued;
    std::int64_t finished;
  };
  std::optional<Counts> counts{};

  std::string exception{};  ///< The first exception that does not come from communication.
};

/// NCCL knows only the ranks within each communicator, and the process and GPU of each of them.
struct NcclCommunicator {
  struct Member {
    std::string process;  ///< It is unique in the job, and empty if it is not known.
    std::string host;
    Life life = Life::unknown;
  };

  int size = 0;
  std::map<int, Member> members{};
  bool is_ambiguous = false;  ///< Two processes have one rank, so these are several communicators.
};

/// The calls in NCCL's debug output, or the counts in one answer of its RAS service.
struct NcclRecord {
  struct LocalCall {
    int rank;  ///< This rank and the call's peer count within the communicator.
    Call call;
  };

  std::vector<NcclCommunicator> communicators{};
  /// A call's group indexes this list, which has the communicator's index and the group's name. RAS
  /// counts each kind of collective apart, so it has one group for each kind.
  std::vector<std::pair<int, std::string>> groups{};
  std::vector<LocalCall> calls{};  ///< The calls of one process are in the order of issue.
  int job_size = 0;                ///< It is 0 if the record does not state it.
};

/// What the watchers of `ringway.torch.watch` saw of one rank.
struct WatchedRank {
  std::string host;
  Life life = Life::unknown;
  const std::string* source = nullptr;  ///< The rank stood at this line of the user's code.
};

/// The state that the reader of NCCL's debug output keeps from one file to the next.
struct NcclLog {
  struct Handle {
    int communicator;
    int rank;
    std::int64_t collectives = 0;
  };

  NcclRecord record{};
  std::map<std::string, int> by_id{};
  std::unordered_map<std::string, Handle> handles{};  ///< The key is a process and an address.
  std::size_t unplaced_calls = 0;  ///< No INIT line tells the communicator of these calls.
};

struct Input {
  TextPool texts;
  AlignedBuffer parser_memory;
  std::vector<Group> groups;  ///< The calls of the dumps are in these groups.
  std::unordered_map<std::string, int> group_by_key;
  std::vector<Dump> dumps;
  std::map<int, LoggedRank> logged;
  /// These timeouts have no global rank, so the key is the rank within an unknown group.
  std::map<int, LoggedRank> unmarked;
  NcclLog nccl_log;
  std::vector<NcclRecord> ras_answers;
  std::map<int, WatchedRank> watched;
};

}  // namespace ringway::explain::hangs

// Reads the lines that PyTorch prints when a call times out, and the ranks' Python exceptions.
//
// PyTorch begins each such line with "[rankN]:", where N is the global rank. A launcher may put
// more in front, and the lines of several ranks may run together.
#include <algorithm>

#include "explain/benchmarks/failures.hpp"
#include "explain/hangs/read.hpp"
#include "explain/scan.hpp"

namespace ringway::explain::hangs {
namespace {

constexpr std::string_view kRankMark = "[rank";

/// Returns the place of the next "[rank" that a digit follows, or `npos`.
std::size_t find_rank_mark(std::string_view line, std::size_t from) {
  for (std::size_t at = line.find(kRankMark, from); at != std::string_view::npos;) {
    if (number_after(line.substr(at, kRankMark.size() + 1), kRankMark)) return at;
    at = line.find(kRankMark, at + 1);
  }
  return std::string_view::npos;
}

std::int64_t count_after(std::string_view text, std::string_view mark) {
  const std::string_view rest = after(text, mark);
  std::int64_t count = kUnknown;
  std::from_chars(rest.begin(), rest.end(), count);
  return std::clamp<std::int64_t>(count, kUnknown, std::int64_t{1} << 50);
}

/// Reads "[PG ID 2 PG GUID 7(TENSOR) Rank 1]". The ID is local, but 0 is always the default group.
std::pair<std::string, std::string> group_in(std::string_view line) {
  const std::string_view guid = after(line, "PG GUID ");
  if (guid.empty()) {
    const bool is_default = has(line, "[PG 0 Rank") || has(line, "[PG 0 (default_pg)");
    return {is_default ? "0" : "", is_default ? "default_pg" : ""};
  }
  const std::string_view both = guid.substr(0, guid.find(" Rank"));
  const std::string_view description = after(both, "(");
  const std::string name = printable(both.substr(0, both.find('(')));
  return {name,
          name == "0" ? "default_pg" : printable(description.substr(0, description.rfind(')')))};
}

/// A rank reports each of its unfinished calls in turn, and the first report is of the oldest.
void read_timeout(std::string_view line, LoggedRank& rank) {
  if (rank.timed_out && rank.timed_out->kind) return;
  Call call{.kind = collective_spelled(first_word(after(line, "OpType="))),
            .state = Call::State::unfinished};
  if (rank.timed_out && rank.timed_out->sequence > 0 && !call.kind) return;
  call.sequence = call.is_message() ? 0 : std::max<std::int64_t>(count_after(line, "SeqNum="), 0);
  call.elements =
      agreed_elements(call.kind, count_after(line, "NumelIn="), count_after(line, "NumelOut="));
  rank.timed_out = call;
  rank.rank_in_group = number_after(line, "[Rank ").value_or(rank.rank_in_group);
}

/// This line follows that of the timeout, and names the group.
void read_failed_work(std::string_view line, LoggedRank& rank) {
  const std::int64_t sequence =
      count_after(line, has(line, "sequence id:") ? "sequence id:" : "at work:");
  if (!rank.timed_out) {
    rank.timed_out = {.sequence = std::max<std::int64_t>(sequence, 0),
                      .state = Call::State::unfinished};
  }
  if (!rank.group_name.empty() ||
      (rank.timed_out->sequence != sequence && !rank.timed_out->is_message()))
    return;
  std::tie(rank.group_name, rank.group_description) = group_in(line);
  rank.rank_in_group = number_after(line, " Rank ").value_or(rank.rank_in_group);
}

/// Reads what follows a rank's mark. Returns true if it tells of a timeout.
bool read_rank_line(std::string_view line, LoggedRank& rank) {
  const auto time_out = [&] {
    if (!rank.timed_out) rank.timed_out = {.state = Call::State::unfinished};
  };
  if (has(line, "Watchdog caught collective operation timeout")) {
    read_timeout(line, rank);
  } else if (has(line, "detected by watchdog at work")) {
    read_failed_work(line, rank);
  } else if (has(line, "[TC][rank=") && (has(line, "timed out") || has(line, "due to timeout"))) {
    time_out();
    const std::string_view name = after(line, "[name=");
    if (rank.group_name.empty()) rank.group_name = printable(name.substr(0, name.find(']')));
    if (rank.group_name == "0") rank.group_description = "default_pg";
    rank.rank_in_group = number_after(line, "[TC][rank=").value_or(kUnknown);
  } else if (has(line, "Timed out waiting") && has(line, "operation to complete")) {
    time_out();
  } else if (has(line, " dump signal") && has(line, "Last enqueued NCCL work:")) {
    rank.counts = {group_in(line).first, count_after(line, "Last enqueued NCCL work:"),
                   count_after(line, "last completed NCCL work:")};
  } else {
    if (rank.exception.empty() && benchmarks::is_own_exception(line))
      rank.exception = excerpt(line);
    return false;
  }
  return true;
}

/// Before PyTorch 2.3 a line has no global rank. Only the rank within the group can stand for it.
bool read_unmarked_line(std::string_view line, Input& input) {
  const std::optional<int> rank = number_after(line, "[Rank ");
  if (!rank || *rank >= kMaxRanks || !has(line, "Watchdog caught collective operation timeout"))
    return false;
  LoggedRank& logged = input.unmarked[*rank];
  read_timeout(line, logged);
  return true;
}

}  // namespace

bool read_torch_log(std::string_view text, Input& input) {
  if (!has(text, kRankMark) && !has(text, "Watchdog caught")) return false;
  bool has_timeout = false;
  for (const std::string_view line : lines_of(text)) {
    if (!has(line, kRankMark)) {
      has_timeout |= read_unmarked_line(line, input);
      continue;
    }
    for (std::size_t at = find_rank_mark(line, 0); at != std::string::npos;) {
      const std::size_t next = find_rank_mark(line, at + 1);
      const std::string_view part = line.substr(at, next - at);
      at = next;
      const std::optional<int> rank = number_after(part, kRankMark);
      // With --tee, torchrun puts the role and the local rank in front, and the role may be "rank".
      if (!rank || *rank >= kMaxRanks || after(part, "]:").empty()) continue;
      has_timeout |= read_rank_line(after(part, "]:"), input.logged[*rank]);
    }
  }
  return has_timeout;
}

}  // namespace ringway::explain::hangs

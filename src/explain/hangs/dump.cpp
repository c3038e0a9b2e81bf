// Reads a dump of PyTorch's flight recorder, which is a pickle or JSON.
//
// The recorder has two generations. In the first, ProcessGroupNCCL and Gloo each record for
// themselves. From PyTorch 2.16 on, a hook records for all backends but ProcessGroupNCCL.
#include <algorithm>
#include <filesystem>
#include <set>

#include "base/errors.hpp"
#include "base/units.hpp"
#include "explain/hangs/frames.hpp"
#include "explain/hangs/read.hpp"
#include "explain/scan.hpp"

namespace ringway::explain::hangs {
namespace {

constexpr char kPickleStart = '\x80';
/// Only unfinished calls and this many of the latest ones get their source line, to save time.
constexpr std::size_t kCallsWithSource = 64;
/// Real counters stay far below this, and sums of such numbers cannot overflow.
constexpr std::int64_t kMaxCount = std::int64_t{1} << 50;

/// The members of one item of "entries".
struct Entry {
  std::int64_t record = 0;
  std::int64_t local_group = kUnknown;
  std::int64_t collectives = 0;
  std::int64_t messages = 0;
  std::int64_t operations = 0;
  std::int64_t nanoseconds = 0;
  bool is_message = false;
  bool is_retired = false;
  std::string_view title;
  std::string_view state;
  Value group, input_sizes, output_sizes, input_types, output_types, frames;
};

/// An entry's "profiling_name", such as "nccl:all_reduce" or "gloo:recv 2<-3".
struct Title {
  std::string backend;
  std::optional<Collective> kind;
  std::optional<int> peer_in_group;
  bool ends_batch;

  explicit Title(std::string_view text)
      : backend(printable(text.substr(0, text.find(':')))),
        kind(collective_spelled(after(text, ":"))),
        peer_in_group(number_after(text, has(text, "->") ? "->" : "<-")),
        ends_batch(after(text, ":") == "coalesced") {}
};

std::optional<int> rank_in_name(const std::string& path) {
  const std::string name = std::filesystem::path(path).filename();
  const std::size_t last = name.find_last_of("0123456789");
  if (last == std::string::npos) return std::nullopt;
  return number_after(name.substr(name.find_last_not_of("0123456789", last) + 1), "");
}

class DumpReader {
 public:
  DumpReader(Document& document, Input& input, Dump& dump)
      : document_(document), input_(input), dump_(dump) {}

  void read(const Value& root) {
    document_.for_each(
        document_.member(root, "pg_config"),
        [&](std::string_view name, const Value& config) { configure(name, config); });
    const std::span<const Value> entries = document_.list(document_.member(root, "entries"));
    dump_.calls.reserve(entries.size());
    for (std::size_t index = 0; index < entries.size(); ++index)
      add(parse_entry(entries[index]), entries.size() - index <= kCallsWithSource);
    drop_destroyed_groups();
    read_counters(document_.member(root, "pg_status"));
    settle_states();
  }

 private:
  /// The details of an entry that matter only until the states are settled.
  struct Extra {
    std::int64_t record;
    std::int64_t local_group;
    std::int64_t messages;
    bool is_retired;
    bool may_be_in_batch;
  };

  int group_index(std::string_view name, std::string_view description, std::string_view ranks) {
    // A name can repeat after a split, so the members are part of the key.
    const auto [found, is_new] = input_.group_by_key.try_emplace(
        std::string(name).append("\n").append(ranks), static_cast<int>(input_.groups.size()));
    if (!is_new) return found->second;
    Group& group = input_.groups.emplace_back(
        Group{printable(name), description == "undefined" ? "" : printable(description)});
    for (const std::string& word : split(ranks, "[], ")) {
      const int rank = number_after(word, "").value_or(kMaxRanks);
      if (rank >= kMaxRanks) {
        group.members.clear();
        throw_invalid("a group has the rank '{}'; a job has at most {} ranks", printable(word),
                      kMaxRanks);
      }
      group.members.push_back(rank);
    }
    group.has_all_members = !group.members.empty();
    return found->second;
  }

  void configure(std::string_view name, const Value& config) {
    const int index = group_index(name, document_.text(document_.member(config, "desc")),
                                  document_.text(document_.member(config, "ranks")));
    const Group& group = input_.groups[index];
    // The first generation lists only Gloo's latest group, and without its name.
    if (name.empty()) return;
    if (group.has_all_members && std::ranges::count(group.members, dump_.rank) == 0) {
      throw_invalid(
          "the last number in a dump's name must be its global rank, but rank {} is not in this "
          "dump's group {}; rename the file",
          dump_.rank, group.name);
    }
    configured_[name] = index;
    groups_[name] = index;
  }

  std::int64_t count_in(const Value& value) {
    return std::clamp<std::int64_t>(document_.integer(value).value_or(0), kUnknown, kMaxCount);
  }

  /// Inlining lets the compiler compare the keys without a call.
  [[gnu::flatten]] Entry parse_entry(const Value& item) {
    using namespace std::string_view_literals;
    Entry entry;
    document_.for_each(item, [&](std::string_view key, const Value& value) {
      if (key == "record_id"sv) entry.record = count_in(value);
      if (key == "pg_id"sv) entry.local_group = count_in(value);
      if (key == "collective_seq_id"sv || key == "seq_id"sv) entry.collectives = count_in(value);
      if (key == "p2p_seq_id"sv) entry.messages = count_in(value);
      if (key == "op_id"sv) entry.operations = count_in(value);
      if (key == "time_created_ns"sv) entry.nanoseconds = document_.integer(value).value_or(0);
      if (key == "is_p2p"sv) entry.is_message = count_in(value) != 0;
      if (key == "retired"sv) entry.is_retired = count_in(value) != 0;
      if (key == "profiling_name"sv) entry.title = document_.text(value);
      if (key == "state"sv) entry.state = document_.text(value);
      if (key == "process_group"sv) entry.group = value;
      if (key == "input_sizes"sv) entry.input_sizes = value;
      if (key == "output_sizes"sv) entry.output_sizes = value;
      if (key == "input_dtypes"sv) entry.input_types = value;
      if (key == "output_dtypes"sv) entry.output_types = value;
      if (key == "frames"sv) entry.frames = value;
    });
    return entry;
  }

  std::int64_t elements_in(const Value& shapes) {
    double total = 0;
    for (const Value& shape : document_.list(shapes)) {
      double elements = 1;
      for (const Value& extent : document_.list(shape))
        elements *= static_cast<double>(count_in(extent));
      total += elements;
    }
    return total >= 0 && total < kMaxCount ? static_cast<std::int64_t>(total) : kUnknown;
  }

  int group_of(const Entry& entry) {
    const std::span<const Value> pair = document_.list(entry.group);
    if (pair.size() != 2)
      throw_invalid("an entry of the dump names no process group; PyTorch 2.4 or later is needed");
    const auto [found, is_new] = groups_.try_emplace(document_.text(pair[0]));
    if (is_new) found->second = group_index(found->first, document_.text(pair[1]), "");
    by_local_id_[entry.local_group] = found->second;
    return found->second;
  }

  void add(const Entry& entry, bool is_recent) {
    const Title& title = titles_.try_emplace(entry.title, entry.title).first->second;
    Call call{.group = group_of(entry), .kind = title.kind};
    call.state = entry.state == "completed" ? Call::State::finished : Call::State::unfinished;
    call.elements =
        agreed_elements(call.kind, elements_in(entry.input_sizes), elements_in(entry.output_sizes));
    const std::span<const Value> types =
        document_.list(call.kind == Collective::receive ? entry.output_types : entry.input_types);
    if (!types.empty()) call.type = input_.texts.intern(document_.text(types.front()));
    if (is_recent || (call.is_unfinished() && !entry.is_retired))
      call.source = user_source(document_, entry.frames, input_.texts);
    if (call.is_message()) {
      const std::vector<int>& members = input_.groups[call.group].members;
      if (title.peer_in_group && *title.peer_in_group < std::ssize(members))
        call.peer = members[*title.peer_in_group];
    } else {
      call.sequence = std::max<std::int64_t>(entry.collectives, 0);
    }

    dump_.backend = title.backend;
    dump_.has_frames |= call.source != nullptr;
    dump_.counts_from_zero |= entry.operations < entry.collectives + entry.messages;
    dump_.last_seconds =
        std::max(dump_.last_seconds, 1e-9 * static_cast<double>(entry.nanoseconds));
    if (title.ends_batch && end_batch(entry, call)) return;
    // A batch raises the number of operations by more than that of messages.
    const bool may_be_in_batch =
        call.is_message() && entry.operations > entry.collectives + entry.messages;
    if (may_be_in_batch && !extras_.empty() && dump_.calls.back().is_message())
      extras_.back().may_be_in_batch |= extras_.back().messages == entry.messages;
    extras_.push_back(
        {entry.record, entry.local_group, entry.messages, entry.is_retired, may_be_in_batch});
    dump_.calls.push_back(call);
  }

  /// In the first generation of NCCL, the calls of a batch share one number and never change their
  /// state. The entry that ends the batch has the state of them all. Returns true if that entry is
  /// no call of its own.
  bool end_batch(const Entry& entry, const Call& end) {
    std::vector<Call>& calls = dump_.calls;
    bool has_messages = false;
    for (std::size_t at = calls.size(); at-- > 0;) {
      if (calls[at].group != end.group) break;
      if (calls[at].is_message() && extras_[at].messages == entry.messages && at >= batched_) {
        calls[at].state = end.state;
        extras_[at].may_be_in_batch = false;
        has_messages = true;
      } else if (!has_messages && calls[at].sequence == end.sequence && !entry.is_message &&
                 at >= batched_) {
        // The members of an uneven all-gather may list different parts, so only the end is kept.
        calls.pop_back();
        extras_.pop_back();
      } else {
        break;
      }
    }
    batched_ = calls.size();
    return has_messages || entry.is_message;
  }

  /// After `destroy_process_group`, a new group may get an old name, but it has a higher local
  /// number. Its calls are numbered from 1 again.
  void drop_destroyed_groups() {
    for (const auto& [id, group] : by_local_id_)
      latest_id_[group] = std::max(latest_id_[group], id);
    std::size_t kept = 0;
    for (std::size_t at = 0; at < extras_.size(); ++at) {
      if (is_destroyed(dump_.calls[at].group, extras_[at].local_group)) continue;
      dump_.calls[kept] = dump_.calls[at];
      extras_[kept++] = extras_[at];
    }
    dump_.calls.resize(kept);
    extras_.resize(kept);
  }

  bool is_destroyed(int group, std::int64_t id) { return id != kUnknown && id < latest_id_[group]; }

  /// "pg_status" knows a group only by a local number, which only the group's entries explain. But
  /// both the local numbers and the names count the groups in the order of their creation.
  void read_counters(const Value& status) {
    std::map<std::int64_t, Value> counters;
    document_.for_each(
        status, [&](std::string_view id, const Value& counts) { counters[count_in(id)] = counts; });
    std::map<int, int> by_name;
    for (const auto& [name, group] : configured_) {
      if (const std::optional<std::int64_t> number = document_.integer(name))
        by_name[static_cast<int>(*number)] = group;
    }
    if (by_name.size() == counters.size() && by_name.size() == configured_.size()) {
      for (auto named = by_name.begin(); const auto& [id, counts] : counters)
        by_local_id_.try_emplace(id, (named++)->second);
    }
    for (const auto& [id, counts] : counters) {
      const auto found = by_local_id_.find(id);
      if (found == by_local_id_.end() || is_destroyed(found->second, id)) continue;
      dump_.counters.emplace_back(found->second,
                                  count_in(document_.member(counts, "last_enqueued_collective")));
      last_finished_[found->second] =
          count_in(document_.member(counts, "last_completed_collective"));
    }
    dump_.is_complete = counters.empty() && dump_.calls.empty();
  }

  void settle_states() {
    std::vector<Call>& calls = dump_.calls;
    if (calls.empty()) return;
    const bool has_finished = !std::ranges::all_of(calls, &Call::is_unfinished);
    const bool is_gloo = dump_.backend == "gloo";
    dump_.omits_messages = !is_on_gpu(dump_.backend) && !dump_.counts_from_zero;
    // Some recorders never mark a call as completed. A retired call has then finished or failed.
    const bool marks_ends = has_finished || !dump_.omits_messages;
    const bool never_retires = !has_finished && !is_gloo && !is_on_gpu(dump_.backend);
    bool has_later_finished = false;
    for (std::size_t at = calls.size(); at-- > 0;) {
      Call& call = calls[at];
      call.is_retired = !never_retires && !marks_ends && extras_[at].is_retired;
      if (never_retires || call.is_retired) call.state = Call::State::unknown;
      // A dump of only the unfinished calls keeps a finished batch's messages, but not its end.
      if (extras_[at].may_be_in_batch && extras_[at].messages <= last_finished_[call.group])
        call.state = Call::State::finished;
      // In such a dump, a gap in the numbers stands for finished calls.
      has_later_finished |=
          !has_finished && at + 1 < calls.size() && extras_[at + 1].record > extras_[at].record + 1;
      call.is_overtaken = has_later_finished;
      has_later_finished |= call.state == Call::State::finished;
    }
    dump_.is_complete = extras_.front().record == 0 &&
                        (has_finished || extras_.back().record + 1 == std::ssize(calls));
  }

  Document& document_;
  Input& input_;
  Dump& dump_;
  std::vector<Extra> extras_;  // There is one for each call.
  std::size_t batched_ = 0;    // The calls before this one belong to no later batch.
  std::unordered_map<std::string_view, Title> titles_;
  std::map<std::string_view, int> configured_;
  std::unordered_map<std::string_view, int> groups_;
  std::unordered_map<std::int64_t, int> by_local_id_;
  std::unordered_map<int, std::int64_t> latest_id_;
  std::unordered_map<int, std::int64_t> last_finished_;
};

}  // namespace

bool is_on_gpu(std::string_view backend) { return has(backend, "ccl"); }

bool is_pickle(std::string_view bytes) { return bytes.empty() || bytes.front() == kPickleStart; }

bool is_json_dump(std::string_view text) {
  constexpr std::size_t kSniffedBytes = 4 * kKiB;
  const std::string_view head = trimmed(text.substr(0, kSniffedBytes));
  return head.starts_with('{') && (has(head, "\"pg_config\"") || has(head, "\"entries\"") ||
                                   has(head, "\"comm_lib_version\""));
}

bool read_dump(const InputFile& file, Input& input, std::vector<UnreadLine>& /*unread*/) {
  constexpr std::size_t kParserBytes = 32 * kMiB;
  Document document({input.parser_memory.reserve(kParserBytes), kParserBytes});
  std::optional<Value> root;
  if (is_pickle(file.text)) {
    root = document.parse_pickle(file.text);
  } else if (const auto values = document.parse_json(file.text)) {
    root = values->front();
  }
  if (root && document.member(*root, "pg_config") == Value{} &&
      document.member(*root, "pg_status") == Value{})
    return false;

  const std::optional<int> rank = rank_in_name(file.name);
  const bool has_rank = rank && *rank < kMaxRanks;
  // Any file may be empty or cut off, so only its name tells that it was to be a dump.
  if (!root && !has(file.text, "record_id")) {
    const std::string name = lower_case(std::filesystem::path(file.name).filename().string());
    const bool is_log = has(name, ".log") || has(name, ".err") || has(name, ".out");
    if (!has_rank || is_log || !(has(name, "rank") || has(name, "dump") || has(name, "trace")))
      return false;
  }
  if (!has_rank) {
    throw_invalid(
        "a flight-recorder dump does not hold its rank, so the last number in its name must be the "
        "global rank, as in rank_3");
  }
  Dump dump{.input = file.name, .rank = *rank, .is_cut_off = !root};
  if (root) DumpReader(document, input, dump).read(*root);
  input.dumps.push_back(std::move(dump));
  return true;
}

}  // namespace ringway::explain::hangs

#include "explain/traces/trace.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "base/errors.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "explain/traces/events.hpp"

namespace ringway::explain {
namespace {

constexpr double kMicrosecond = 1e-6;
constexpr int kVersion = 1;
constexpr std::size_t kMaxAlgorithms = 256;

double within(std::string_view key, double value, double most) {
  if (value < 0 || value > most) throw_invalid("an event's {} is missing or out of range", key);
  return value;
}

int rank_in(std::string_view key, double value) {
  if (value < 0 || value >= kMaxTracedRanks || value != std::floor(value))
    throw_invalid("an event's {} is not one of at most {} ranks", key, kMaxTracedRanks);
  return static_cast<int>(value);
}

/// Gathers the events of one rank in one communicator.
class RankReader {
 public:
  /// `origin` is that of its times, on the clock that all files share.
  RankReader(TraceOwner owner, double origin) : owner_(std::move(owner)), origin_(origin) {
    trace_.rank = rank_in("rank", owner_.rank);
    trace_.host = printable(owner_.host, 255);
    if (owner_.process >= 0)
      trace_.process = static_cast<std::int64_t>(within("process", owner_.process, 0x1p53));
  }

  [[nodiscard]] const TraceOwner& owner() const { return owner_; }
  [[nodiscard]] int ranks_named() const { return std::max(highest_peer_, trace_.rank) + 1; }
  RankTrace finish() { return std::move(trace_); }

  /// A call's steps come before it, on its track.
  void add_step(const TraceEvent& event) {
    Track& track = tracks_[event.tid];
    const Span span = span_of(event);
    const double wait = std::clamp(event.wait_us * kMicrosecond, 0.0, span.seconds());
    const double bytes = within("bytes", event.bytes, 0x1p60);
    for (const double to : event.to)
      track.sends.push_back({peer("to", to), 0, bytes, {span.start + wait, span.end}});

    const std::size_t first = track.receives.size();
    for (const double from : event.from)
      track.receives.push_back({peer("from", from), 0, {span.start, span.start}, span.end});
    if (!event.waits.empty()) {
      divide_wait(std::span{track.receives}.subspan(first), event.waits, span);
    } else if (wait > 0 && !event.from.empty()) {
      track.undivided.push_back({first, event.from.size(), wait});
    }
  }

  void add_call(const TraceEvent& event) {
    const auto collective = parse_name<Collective>("a call's name", printable(event.name));
    const auto sequence =
        static_cast<std::uint32_t>(within("sequence", event.sequence, 0x1p32 - 1));
    trace_.calls.push_back({span_of(event), within("bytes", event.bytes, 0x1p60), sequence,
                            collective, event.failed, index_of(printable(event.algorithm))});
    Track track = std::exchange(tracks_[event.tid], {});
    if (event.failed) return;
    guess_waits(track, event);
    const auto keep = [&](auto& kept, auto& ends) {
      for (auto& end : ends) end.sequence = is_point_to_point(collective) ? 0 : sequence;
      kept.insert(kept.end(), ends.begin(), ends.end());
    };
    keep(trace_.sends, track.sends);
    keep(trace_.receives, track.receives);
  }

 private:
  struct Track {
    /// A step's receives, and its wait for any of them.
    struct Wait {
      std::size_t first;
      std::size_t count;
      double seconds;
    };
    std::vector<TracedSend> sends;
    std::vector<TracedReceive> receives;
    std::vector<Wait> undivided;
  };

  [[nodiscard]] Span span_of(const TraceEvent& event) const {
    constexpr double kMaxMicroseconds = 1e16;
    if (std::abs(event.ts) > kMaxMicroseconds) throw_invalid("an event's ts is out of range");
    const double start = origin_ + (event.ts * kMicrosecond);
    return {start, start + (within("dur", event.dur, kMaxMicroseconds) * kMicrosecond)};
  }

  int peer(std::string_view key, double value) {
    const int rank = rank_in(key, value);
    highest_peer_ = std::max(highest_peer_, rank);
    return rank;
  }

  std::uint16_t index_of(const std::string& algorithm) {
    auto& known = trace_.algorithms;
    const std::size_t index = std::ranges::find(known, algorithm) - known.begin();
    if (index == kMaxAlgorithms) throw_invalid("it names over {} algorithms", kMaxAlgorithms);
    if (index == known.size()) known.push_back(algorithm);
    return static_cast<std::uint16_t>(index);
  }

  /// A step waits for its first source that is missing, and then for room at its targets. So each
  /// new wait shows that the sources before it have arrived.
  static void divide_wait(std::span<TracedReceive> sources, std::span<const double> waits,
                          Span step) {
    double now = step.start;
    for (auto next = sources.begin(); waits.size() >= 2; waits = waits.subspan(2)) {
      for (; next != sources.end() && next->from != waits[0]; ++next) next->taken = now;
      now = std::clamp(now + (waits[1] * kMicrosecond), now, step.end);
      if (next != sources.end()) next->wait.end = now;
    }
  }

  /// Without `waits`, a step's wait goes to the source that its call waited for longest.
  static void guess_waits(Track& track, const TraceEvent& call) {
    if (track.undivided.empty()) return;
    const std::map<std::string, double> by_peer(call.peers.begin(), call.peers.end());
    const auto waited_for = [&](const TracedReceive& source) {
      const auto found = by_peer.find(std::to_string(source.from));
      return found == by_peer.end() ? 0 : found->second;
    };
    for (const auto [first, count, seconds] : track.undivided) {
      const std::span sources = std::span{track.receives}.subspan(first, count);
      std::ranges::max_element(sources, {}, waited_for)->wait.end += seconds;
    }
  }

  TraceOwner owner_;
  double origin_;
  RankTrace trace_;
  std::map<double, Track> tracks_;
  int highest_peer_ = 0;
};

/// Deals a file's events out to its ranks, each of which begins with its title.
class FileReader {
 public:
  FileReader(std::string name, std::optional<double>& origin)
      : name_(std::move(name)), origin_(origin) {}

  std::vector<RankReader>& ranks() { return ranks_; }

  void take(const TraceEvent& event) {
    if (event.cat == "metadata") {
      if (!event.owner.format.empty()) begin(event.owner);
      is_introduced_ = !event.owner.format.empty();
    } else if (event.name == "process_name") {
      if (!std::exchange(is_introduced_, false)) introduce(event);
    } else if (const auto found = by_pid_.find(event.pid); found != by_pid_.end()) {
      if (event.cat == "step") ranks_[found->second].add_step(event);
      if (event.cat == "call") ranks_[found->second].add_call(event);
    }
  }

 private:
  void begin(TraceOwner owner) {
    if (owner.format != "ringway-trace") return;
    if (owner.version != kVersion)
      throw_invalid("the trace has version {}, and this Ringway reads {}", owner.version, kVersion);
    if (owner.origin >= 0 && !origin_) origin_ = owner.origin;
    const double origin =
        owner.origin < 0 ? 0 : within("origin", owner.origin, 0x1p40) - origin_.value();
    by_pid_[owner.rank + 1] = ranks_.size();
    ranks_.emplace_back(std::move(owner), origin);
  }

  /// A title may say no more than "rank 3 on h1". A rank that comes again then begins another
  /// communicator.
  void introduce(const TraceEvent& event) {
    if (!event.owner.format.empty()) return begin(event.owner);
    const std::string lead = fmt::format("rank {} on ", event.pid - 1);
    if (!event.title.starts_with(lead)) return;
    if (!unnamed_ranks_.insert(event.pid).second) {
      unnamed_ranks_ = {event.pid};
      ++unnamed_;
    }
    begin({.format = "ringway-trace",
           .communicator = fmt::format("{} of {}", unnamed_, name_),
           .host = event.title.substr(lead.size()),
           .version = kVersion,
           .rank = event.pid - 1});
  }

  std::string name_;
  std::optional<double>& origin_;
  std::vector<RankReader> ranks_;
  std::map<double, std::size_t> by_pid_;
  bool is_introduced_ = false;  // By the metadata.
  std::set<double> unnamed_ranks_;
  int unnamed_ = 1;
};

}  // namespace

bool is_trace(std::string_view text) {
  const std::string_view head = trimmed(text.substr(0, 64 * kKiB));
  const auto has = [&](std::string_view word) { return head.find(word) != std::string_view::npos; };
  return (head.starts_with('{') || head.starts_with('[')) &&
         (has("\"traceEvents\"") || has("\"ringway-trace\""));
}

void Traces::add(const std::string& name, std::string_view text) {
  FileReader file(name, origin_);
  const bool is_whole = read_trace_events(text, [&](const TraceEvent& event) { file.take(event); });
  if (file.ranks().empty())
    throw_invalid("it has no events of Ringway's; RINGWAY_TRACE=FOLDER records those");

  for (RankReader& reader : file.ranks()) {
    const TraceOwner& owner = reader.owner();
    CommunicatorTrace& communicator = communicators_[owner.communicator];
    communicator.name = printable(owner.communicator);
    const int stated = owner.ranks > 0 ? rank_in("ranks", owner.ranks - 1) + 1 : 0;
    communicator.size = std::max({communicator.size, stated, reader.ranks_named()});
    if (!is_whole && &reader == &file.ranks().back())
      communicator.notes.push_back(fmt::format("{} is cut short", printable(name, 255)));

    // The folder may also hold the merged file, perhaps from before the job's end.
    RankTrace trace = reader.finish();
    const auto [kept, is_new] = communicator.ranks.try_emplace(trace.rank);
    if (is_new || trace.calls.size() > kept->second.calls.size()) kept->second = std::move(trace);
  }
}

}  // namespace ringway::explain

#include "simulate/event_loop.hpp"

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <utility>

#include "base/errors.hpp"
#include "simulate/event_queue.hpp"
#include "simulate/max_min_solver.hpp"

namespace ringway::simulate {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();
constexpr std::size_t kMaxMessages = 200'000'000;

MaxMinSolver share_links(const TransferGraph& transfers) {
  std::vector<MaxMinSolver::Path> paths;
  paths.reserve(transfers.connections.size());
  for (const TransferGraph::Connection& connection : transfers.connections) {
    paths.push_back(
        {transfers.uses_of(connection), connection.weight, transfers.is_own(connection.source)});
  }
  return {transfers.capacities, paths};
}

/// Starts and stops that fall within this share of a message's time are settled together. Each
/// flow keeps its own moments, so the error is mostly far smaller than the share. A few flows can
/// fall into another rhythm by it, but those need no window to be quick.
double window_share(std::size_t connections) {
  const double size = static_cast<double>(connections) / 5000;
  return std::clamp(size * size * size, 1e-7, 0.15);
}

class EventLoop {
 public:
  EventLoop(const TransferGraph& transfers, SkippedRepeats omission)
      : transfers_(transfers),
        omission_(omission),
        solver_(share_links(transfers)),
        events_(transfers.connections.size()),
        window_share_(window_share(transfers.connections.size())),
        lanes_(transfers.lanes.size()),
        pipes_(transfers.connections.size()),
        teams_(transfers.tasks.size()) {}

  Recording play() && {
    for (int index = 0; index < std::ssize(lanes_); ++index) {
      const int task = transfers_.lanes[index].task;
      teams_[task].lanes.push_back(index);
      awaited_lanes_ += transfers_.is_own(task) ? 1 : 0;
    }
    for (Team& team : teams_) start(team, 0);
    for (int index = 0; index < std::ssize(pipes_); ++index) {
      if (transfers_.connections[index].receiver == kNone) post(index, {.bytes = kNever});
    }
    while (awaited_lanes_ > 0) {
      if (!solver_.is_settled() &&
          (events_.empty() || events_.first().time > first_change_ + window_)) {
        settle();
      } else if (events_.empty() || events_.first().time == kNever) {
        throw std::logic_error("a simulated schedule waits for ever");
      } else {
        const auto [time, index] = events_.pop();
        pipes_[index].flows ? finish(index, time) : begin(index, time);
      }
    }
    return conclude();
  }

 private:
  struct Message {
    double bytes;
    double time = 0;  // From when it may flow; afterwards, when it arrived.
    CriticalPath critical_path{};
    int next = kNone;
    Phase phase{};
  };
  /// A connection's messages: from `oldest` those that have arrived, and from `current` the rest.
  struct Pipe {
    int oldest = kNone;
    int current = kNone;
    int newest = kNone;
    bool flows = false;
    double since = 0;  // When `left` was right.
    double left = 0;
    double rate = 0;
    double bytes = 0;
    double time_busy = 0;
  };
  struct LaneState {
    double time = 0;
    CriticalPath critical_path{};
    int pass = 0;
    int move = 0;
    int lap = 0;
    int awaited = kNone;  // A connection.
    int ports_ready = 0;
  };
  struct Team {
    std::vector<int> lanes;
    std::size_t unfinished = 0;
    double end = 0;
  };

  void start(Team& team, double time) {
    team.unfinished = team.lanes.size();
    for (const int index : team.lanes)
      lanes_[index] = {.time = time, .move = transfers_.lanes[index].first_move};
    for (const int index : team.lanes) advance(index);
  }

  /// Does the lane's moves until one lacks a message.
  void advance(int index) {
    const TransferGraph::Lane& lane = transfers_.lanes[index];
    const Operation& task = transfers_.tasks[lane.task];
    const SkippedRepeats omitted = task.is_background ? SkippedRepeats{} : omission_;
    const int slices = std::max(1, task.slices - omitted.slices);
    LaneState& state = lanes_[index];
    for (; state.pass < slices + task.schedule.shape.max_lag;
         ++state.pass, state.move = lane.first_move) {
      for (; state.move < lane.end_move; ++state.move, state.lap = 0) {
        const TransferGraph::Move& move = transfers_.moves[state.move];
        if (state.pass < move.lag || state.pass >= slices + move.lag) continue;
        for (; state.lap < std::max(1, move.times - omitted.laps); ++state.lap) {
          if (!attempt(state, move, lane.overhead)) return;
        }
      }
    }
    Team& team = teams_[lane.task];
    team.end = std::max(team.end, state.time);
    awaited_lanes_ -= task.is_background ? 0 : 1;
    if (--team.unfinished == 0 && task.is_background) start(team, team.end);
  }

  bool attempt(LaneState& state, const TransferGraph::Move& move, double overhead) {
    for (; move.first_port + state.ports_ready < move.first_target; ++state.ports_ready) {
      state.awaited = transfers_.ports[move.first_port + state.ports_ready];
      Pipe& pipe = pipes_[state.awaited];
      if (pipe.oldest == pipe.current) return false;
      const Message& message = messages_[pipe.oldest];
      if (message.time > state.time) {
        state.time = message.time;
        state.critical_path = message.critical_path;
      }
      unused_.push_back(std::exchange(pipe.oldest, message.next));
    }
    state.ports_ready = 0;
    state.awaited = kNone;
    for (int port = move.first_target; port < move.end_port; ++port) {
      const int index = transfers_.ports[port];
      const TransferGraph::Connection& connection = transfers_.connections[index];
      const Phase reducing =
          connection.is_between_hosts ? Phase::reduce_between_hosts : Phase::reduce_in_host;
      const Phase copying =
          connection.is_between_hosts ? Phase::copy_between_hosts : Phase::copy_in_host;
      const Phase phase = move.is_reducing ? reducing : copying;
      if (port == move.first_target) {
        state.time += overhead;
        state.critical_path.latency[static_cast<int>(phase)] += static_cast<float>(overhead);
      }
      Message message{move.bytes, state.time + connection.latency, state.critical_path, kNone,
                      phase};
      message.critical_path.latency[static_cast<int>(phase)] +=
          static_cast<float>(connection.latency);
      post(index, message);
    }
    return true;
  }

  void post(int index, const Message& message) {
    if (++posted_ > kMaxMessages) {
      throw_invalid("that takes more than {} messages; is a competing collective very small?",
                    kMaxMessages);
    }
    if (unused_.empty()) {
      unused_.push_back(static_cast<int>(messages_.size()));
      messages_.push_back(message);
    }
    const int place = unused_.back();
    unused_.pop_back();
    messages_[place] = message;
    Pipe& pipe = pipes_[index];
    (pipe.oldest == kNone ? pipe.oldest : messages_[pipe.newest].next) = place;
    pipe.newest = place;
    if (pipe.current != kNone) return;
    pipe.current = place;
    events_.set(index, std::max(message.time, pipe.since));
  }

  void set_flowing(int index, bool runs, double time) {
    if (solver_.is_settled()) first_change_ = last_change_ = time;
    last_change_ = std::max(last_change_, time);
    pipes_[index].flows = runs;
    solver_.set_running(index, runs);
  }

  void begin(int index, double time) {
    Pipe& pipe = pipes_[index];
    if (!pipe.flows) set_flowing(index, true, time);
    Message& message = messages_[pipe.current];
    message.time = pipe.since = time;
    pipe.left = message.bytes;
    pipe.rate = solver_.rate(index);
    if (pipe.rate > 0) events_.set(index, time + (pipe.left / pipe.rate));
  }

  static void accrue(Pipe& pipe, double time) {
    if (pipe.rate == 0 || time <= pipe.since) return;
    const double moved = std::min(pipe.left, pipe.rate * (time - pipe.since));
    pipe.left -= moved;
    pipe.bytes += moved;
    pipe.since = time;
  }

  void finish(int index, double time) {
    Pipe& pipe = pipes_[index];
    Message& message = messages_[pipe.current];
    const double taken = time - std::exchange(message.time, time);
    message.critical_path.bandwidth[static_cast<int>(message.phase)] += static_cast<float>(taken);
    pipe.time_busy += taken;
    pipe.bytes += pipe.left;
    pipe.since = time;
    pipe.current = message.next;
    if (pipe.current != kNone && messages_[pipe.current].time <= time) {
      messages_[pipe.current].critical_path = message.critical_path;
      begin(index, time);
    } else {
      set_flowing(index, false, time);
      if (pipe.current != kNone) events_.set(index, messages_[pipe.current].time);
    }
    const int receiver = transfers_.connections[index].receiver;
    if (lanes_[receiver].awaited == index) advance(receiver);
  }

  void settle() {
    const double now = (first_change_ + last_change_) / 2;
    double shortest = kNever;
    for (const int index : solver_.settle(now)) {
      Pipe& pipe = pipes_[index];
      const double rate = solver_.rate(index);
      shortest = std::min(shortest, messages_[pipe.current].bytes / rate);
      if (rate == pipe.rate) continue;
      accrue(pipe, now);
      pipe.rate = rate;
      events_.set(index, pipe.since + (pipe.left / rate));
    }
    if (shortest < kNever) window_ = window_share_ * shortest;
  }

  Recording conclude() {
    Recording made{.mean_ends = std::vector<double>(transfers_.strands),
                   .work = posted_ + solver_.work()};
    std::vector<int> lanes_of_strand(transfers_.strands);
    for (std::size_t index = 0; index < lanes_.size(); ++index) {
      const TransferGraph::Lane& lane = transfers_.lanes[index];
      if (!transfers_.is_own(lane.task)) continue;
      const LaneState& state = lanes_[index];
      double& mean = made.mean_ends[lane.strand];
      mean += (state.time - mean) / ++lanes_of_strand[lane.strand];
      if (state.time <= made.seconds) continue;
      made.seconds = state.time;
      made.critical_path = state.critical_path;
    }
    for (Pipe& pipe : pipes_) {
      if (pipe.flows) accrue(pipe, made.seconds);
      made.bytes.push_back(pipe.bytes);
      made.time_busy.push_back(pipe.time_busy);
    }
    for (int link = 0; link < std::ssize(transfers_.capacities); ++link) {
      made.time_full.push_back(solver_.time_full(link, made.seconds));
    }
    return made;
  }

  const TransferGraph& transfers_;
  SkippedRepeats omission_;
  MaxMinSolver solver_;
  EventQueue events_;
  double window_share_;
  std::vector<LaneState> lanes_;
  std::vector<Pipe> pipes_;
  std::vector<Team> teams_;
  std::vector<Message> messages_;
  std::vector<int> unused_;
  std::size_t posted_ = 0;
  std::size_t awaited_lanes_ = 0;
  double first_change_ = 0;
  double last_change_ = 0;
  double window_ = 0;
};

}  // namespace

Recording play(const TransferGraph& transfers, SkippedRepeats omission) {
  return EventLoop(transfers, omission).play();
}

}  // namespace ringway::simulate

#include "simulate/transfer_graph.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/digest.hpp"
#include "base/errors.hpp"

namespace ringway::simulate {
namespace {

/// A message of no elements still has a head.
constexpr double kMinBytes = 1e-3;

class Compiler {
 public:
  Compiler(TransferGraph& made, Network& network, std::uint64_t seed)
      : made_(made), network_(network), seed_(seed) {}

  void add_task(int index) {
    index_ = index;
    task_ = &made_.tasks[index];
    const schedule::Schedule& schedule = task_->schedule;
    known_.clear();
    filled_before_ = {0};
    for (int piece = 0; piece < schedule.shape.pieces; ++piece) {
      const bool is_filler =
          !schedule.owners.empty() && schedule.owners[piece] == schedule::kNobody;
      filled_before_.push_back(filled_before_.back() + (is_filler ? 0 : 1));
    }
    const int first_strand = made_.strands;
    for (int participant = 0; participant < schedule.ranks + schedule.switches; ++participant) {
      std::vector<schedule::Step> steps = schedule.steps(participant);
      if (!std::ranges::is_sorted(steps, {}, &schedule::Step::channel))
        std::ranges::stable_sort(steps, {}, &schedule::Step::channel);
      const double overhead = participant < schedule.ranks ? network_.cluster().overhead : 0;
      for (int channel = kNone; const schedule::Step& step : steps) {
        const int next = static_cast<int>(made_.moves.size());
        if (std::exchange(channel, step.channel) != step.channel) {
          made_.lanes.push_back({next, next, index, first_strand + channel, overhead});
          made_.strands = std::max(made_.strands, first_strand + channel + 1);
        }
        add_move(participant, step);
      }
    }
  }

  void add_stream(const fabric::BackgroundFlow& stream, int source) {
    connect({stream.from}, {stream.to}, source, 0).weight = 1;
    if (!stream.max_rate) return;
    const double efficiency = network_.cluster().hosts[stream.from].nics.front().wire.efficiency;
    made_.uses.push_back({static_cast<int>(made_.capacities.size())});
    made_.capacities.push_back(stream.max_rate->bytes_per_second() * efficiency);
    made_.network_links.push_back(kNone);
    ++made_.connections.back().end_use;
  }

 private:
  /// The steps of a repeat differ only by their fillers, and are taken as all alike.
  [[nodiscard]] double bytes_of(const schedule::Step& step) const {
    const schedule::Pieces among = step.repeat.times > 1 ? step.repeat.within : step.pieces;
    const double filled = filled_before_[among.end()] - filled_before_[among.first];
    const double share = filled / among.count * step.pieces.count / filled_before_.back();
    const double widening =
        step.targets.front().form == schedule::Form::partial ? task_->widening : 1;
    return std::max(kMinBytes, task_->bytes * share * widening / task_->slices);
  }

  void add_move(int participant, const schedule::Step& step) {
    std::vector<int>& ports = made_.ports;
    const auto next_port = [&] { return static_cast<int>(ports.size()); };
    const int first_port = next_port();
    for (const schedule::Operand source : step.sources) {
      if (source.place != schedule::Place::peer) continue;
      ports.push_back(connection_between(source.peer, participant, step.channel));
      made_.connections[ports.back()].receiver = static_cast<int>(made_.lanes.size()) - 1;
    }
    const int first_target = next_port();
    for (const schedule::Operand target : step.targets) {
      if (target.place == schedule::Place::peer)
        ports.push_back(connection_between(participant, target.peer, step.channel));
    }
    if (next_port() == first_port) return;
    const Collective collective = task_->schedule.collective;
    const bool is_reducing =
        reduces(collective) && (step.targets.front().form != schedule::Form::result ||
                                has_blocks(collective) || has_root(collective));
    made_.moves.push_back({first_port, first_target, next_port(), step.repeat.times, step.lag,
                           is_reducing, bytes_of(step)});
    ++made_.lanes.back().end_move;
  }

  int connection_between(int from, int to, int channel) {
    const std::uint64_t participants = task_->schedule.ranks + task_->schedule.switches;
    const std::uint64_t key = (((channel * participants) + from) * participants) + to;
    const auto [entry, is_new] = known_.try_emplace(key, made_.connections.size());
    if (is_new) connect(task_->end(from, channel), task_->end(to, channel), index_, key);
    return entry->second;
  }

  TransferGraph::Connection& connect(const RouteEnd& from, const RouteEnd& to, int source,
                                     std::uint64_t key) {
    if (made_.connections.size() == kMaxConnections) {
      throw_invalid(
          "that needs more than {} connections; every rank talking to every other can be simulated "
          "up to 1024 ranks",
          kMaxConnections);
    }
    const std::optional<Route> route =
        network_.route(from, to, mix(mix(mix(0, seed_), source), key));
    if (!route) refuse(from, to);
    const int first_use = static_cast<int>(made_.uses.size());
    local_links_.resize(network_.links(), kNone);
    for (const auto [link, share] : route->uses) {
      if (local_links_[link] == kNone) {
        local_links_[link] = static_cast<int>(made_.capacities.size());
        made_.capacities.push_back(network_.capacity(link));
        made_.network_links.push_back(link);
      }
      made_.uses.push_back({local_links_[link], share});
    }
    if (route->uses.empty()) refuse(from, to);
    const bool is_between_hosts = from.host != to.host || from.host == kNone;
    return made_.connections.emplace_back(TransferGraph::Connection{
        source, kNone, first_use, static_cast<int>(made_.uses.size()), route->latency,
        is_between_hosts ? network_.routing().flows : 1.0, is_between_hosts});
  }

  [[noreturn]] void refuse(const RouteEnd& from, const RouteEnd& to) const {
    const std::vector<fabric::Host>& hosts = network_.cluster().hosts;
    const auto name = [&](const RouteEnd& end) {
      if (end.host == kNone) return std::string("the switch that reduces");
      return hosts[end.host].name + (end.net == kNone ? "" : fmt::format(" (NIC {})", end.net));
    };
    throw_invalid("line {}: no links lead from {} to {}, and hosts do not forward",
                  hosts[std::max({0, from.host, to.host})].line, name(from), name(to));
  }

  TransferGraph& made_;
  Network& network_;
  std::uint64_t seed_;
  std::vector<int> local_links_;
  // Of the task at hand:
  int index_ = 0;
  const Operation* task_ = nullptr;
  std::vector<int> filled_before_;
  std::unordered_map<std::uint64_t, int> known_;
};

}  // namespace

TransferGraph::TransferGraph(Network& network, std::span<const Operation> all_tasks,
                             std::uint64_t seed)
    : tasks(all_tasks) {
  Compiler compiler(*this, network, seed);
  int source = 0;
  while (source < std::ssize(tasks)) compiler.add_task(source++);
  for (const fabric::BackgroundFlow& stream : network.cluster().background_flows)
    compiler.add_stream(stream, source++);
}

}  // namespace ringway::simulate

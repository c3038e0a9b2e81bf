#include "channels/attempt.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "topology/nic_choice.hpp"
#include "topology/rates.hpp"

namespace ringway::channels {
namespace {

/// How a channel's next GPU is chosen.
enum class Order { free, by_index, as_last_channel };

class Attempt {
 public:
  Attempt(Terrain& terrain, const Trial& trial, Channels& best)
      : terrain_(terrain),
        graph_(terrain.view->graph()),
        routes_(terrain.routes),
        trial_(trial),
        settings_(trial.settings),
        best_(best),
        gpus_(graph_.gpu_count()),
        is_multi_node_(terrain.view->is_multi_node()),
        steps_(trial.steps()),
        hops_(trial.hops),
        channels_(trial.most_count),
        is_used_(trial.most_count * gpus_),
        wire_load_(graph_.nets.size()) {}

  int run() {
    start_channel();
    return steps_;
  }

 private:
  [[nodiscard]] bool is(Pattern pattern) const { return settings_.pattern == pattern; }
  [[nodiscard]] bool is_tree() const { return !is(Pattern::ring) && !is(Pattern::nvls); }
  [[nodiscard]] bool is_rccl() const { return graph_.library == topology::Library::rccl; }
  Channel& current() { return channels_[count_]; }
  [[nodiscard]] const Channel& previous() const { return channels_[count_ - 1]; }

  /// Calls `go_on` while the channel holds the route, if it may.
  template <class GoOn>
  void holding(const Route& route, PathType limit, Bandwidth speed, int times, const GoOn& go_on) {
    if (steps_ <= 0 || route.type > limit || route.type == PathType::dis ||
        (is_tree() && route.type_back > limit))
      return;
    if (!terrain_.budget.take(route, speed)) return;
    hops_ += times * route.hops;
    go_on();
    hops_ -= times * route.hops;
    terrain_.budget.give_back(route.charges, speed);
  }

  bool spend_step() {
    if (steps_ <= 0) return false;
    --steps_;
    return true;
  }

  void start_channel() {
    if (is_multi_node_) return start_from_nets();
    if (is(Pattern::nvls)) return arrive(count_, Order::free);
    if (count_ == 0) {
      arrive(0, Order::by_index);
    } else {
      arrive(previous().gpus.front(), Order::as_last_channel);
    }
    if (count_ > 0 && settings_.same_channels) return;
    for (int gpu = 0; gpu < gpus_; ++gpu) arrive(gpu, Order::free);
  }

  void start_from_nets() {
    const std::vector<int>& nets = terrain_.candidate_nets(kNone, settings_.inter_type);
    const auto share = static_cast<int>(settings_.inter);
    for (std::size_t turn = 0; turn < nets.size() && (steps_ > 0 || count_ == 0); ++turn) {
      const int net = nets[(count_ + turn) % nets.size()];
      int& load = wire_load_[graph_.nets[net].wire];
      if (graph_.nets[net].bandwidth < static_cast<float>(load + share)) continue;
      if (is_second_of_pair() && net != previous().exit) continue;
      if (is(Pattern::nvls) &&
          (std::cmp_greater_equal(count_, nets.size()) || !offers_new_head(net)))
        continue;
      current().entry = net;
      load += share;
      start_from(net);
      load -= share;
      if (is(Pattern::nvls)) return;
    }
  }

  [[nodiscard]] bool is_second_of_pair() const {
    const CrossNic pairing =
        is_rccl() ? CrossNic::freely : CrossNic::in_pairs;  // As it numbers it.
    return is(Pattern::ring) && settings_.cross_nic == pairing && count_ % 2 == 1;
  }

  [[nodiscard]] bool offers_new_head(int net) const {
    const int owner = terrain_.owners[net];
    return owner != kNone &&
           std::ranges::none_of(std::span{channels_}.first(count_), [&](const Channel& channel) {
             return channel.gpus.front() == owner;
           });
  }

  void start_from(int net) {
    const auto enter = [&](int gpu, Order order) {
      holding(routes_.net_to_gpu(net, gpu), settings_.inter_type, settings_.inter, 1,
              [&] { arrive(gpu, order); });
    };
    if (is(Pattern::nvls)) return enter(terrain_.owners[net], Order::free);
    if (count_ > 0 && (settings_.same_channels || is_rccl()))
      enter(previous().gpus.front(), Order::as_last_channel);
    if (count_ > 0 && settings_.same_channels) return;
    if (count_ == 0 && graph_.nvswitch == kNone) {
      // On a budget of its own, and so even after the other has run out.
      constexpr int kStepsByIndex = 1024;
      const int steps = std::exchange(steps_, kStepsByIndex);
      enter(0, Order::by_index);
      if (steps_ != kPerfect) steps_ = steps;
    }
    for (const int gpu : terrain_.first_gpus[net]) enter(gpu, Order::free);
  }

  void arrive(int gpu, Order order) {
    if (!spend_step()) return;
    std::vector<int>& chain = current().gpus;
    const std::size_t mark = (count_ * gpus_) + gpu;
    chain.push_back(gpu);
    is_used_[mark] = 1;
    if (sends_to_net(chain.size())) {
      leave_by_nets(order);
    } else {
      move_on(order);
    }
    is_used_[mark] = 0;
    chain.pop_back();
  }

  /// Whether the GPU at this place of the chain does, counted from 1.
  [[nodiscard]] bool sends_to_net(std::size_t place) const {
    if (!is_multi_node_) return false;
    if (is(Pattern::ring)) return std::cmp_equal(place, gpus_);
    return place == 1 || (place == 2 && is(Pattern::balanced_tree));
  }

  void leave_by_nets(Order order) {
    Channel& channel = current();
    const int gpu = channel.gpus.back();
    const bool is_half = is(Pattern::balanced_tree);
    const int chosen = is_half && channel.gpus.size() == 2 ? channel.exit : kNone;
    for (const int net : terrain_.candidate_nets(gpu, settings_.inter_type)) {
      if (chosen != kNone ? net != chosen : !may_leave_by(net)) continue;
      holding(routes_.gpu_to_net(gpu, net), settings_.inter_type,
              settings_.inter / (is_half ? 2.F : 1.F), 1, [&] {
                channel.exit = net;
                if (spend_step()) move_on(order);
              });
    }
  }

  bool may_leave_by(int net) {
    const topology::NetNode& entry = graph_.nets[current().entry];
    const topology::NetNode& exit = graph_.nets[net];
    if (exit.plane != entry.plane) return false;
    if (is(Pattern::tree)) return net == current().entry;
    if (is_second_of_pair()) return net == previous().entry;
    if (settings_.cross_nic != CrossNic::no) return true;
    return exit.rail == entry.rail &&
           (exit.port.rail || graph_.nodes[exit.node].host == graph_.nodes[entry.node].host ||
            topology::is_rubin(graph_.lowest_sm()));
  }

  void move_on(Order order) {
    const std::vector<int>& chain = current().gpus;
    const auto place = static_cast<int>(chain.size());
    const auto step_to = [&, from = chain.back()](int next, const auto& go_on) {
      holding(routes_.gpu_to_gpu(from, next), settings_.intra_type, settings_.intra, 1, go_on);
    };
    const auto visit = [&](int next) { step_to(next, [&] { arrive(next, order); }); };
    if (is(Pattern::nvls)) return reduce_in_switch(0);
    if (place == gpus_) {
      if (is_multi_node_ || !is(Pattern::ring)) return finish_channel();
      return step_to(chain.front(), [&] { finish_channel(); });
    }
    if (order == Order::by_index) return visit(place);
    if (order == Order::as_last_channel) return visit(previous().gpus[place]);

    const std::size_t first = queue_.size();
    queue_next_gpus();
    for (std::size_t next = first; next < queue_.size() && steps_ > 0; ++next)
      visit(queue_[next].gpu);
    queue_.resize(first);
  }

  /// Every GPU sends to the switch and receives from it, the head twice as much.
  void reduce_in_switch(int turn) {
    if (turn == 2 * gpus_) return finish_channel();
    const int gpu = turn / 2;
    const bool is_head = gpu == current().gpus.front();
    holding(turn % 2 == 0 ? routes_.to_nvswitch(gpu) : routes_.from_nvswitch(gpu),
            settings_.intra_type, settings_.intra * (is_head ? 2.F : 1.F), is_head ? 2 : 1,
            [&] { reduce_in_switch(turn + 1); });
  }

  /// Appends the GPUs that may come next, the most promising first.
  void queue_next_gpus() {
    const Channel& channel = current();
    const int from = channel.gpus.back();
    const auto is_open = [&](int gpu) {
      return is_used_[(count_ * gpus_) + gpu] == 0 && routes_.gpu_to_gpu(from, gpu).hops > 0;
    };
    if (graph_.nvswitch != kNone) {
      const int before = (from + gpus_ - 1) % gpus_;
      const int after = (from + 1) % gpus_;
      const auto [first, second] =
          is(Pattern::ring) ? std::pair{before, after} : std::pair{after, before};
      if (is_open(first)) queue_.push_back({.gpu = first});
      if (is_open(second) && second != first && !is(Pattern::tree))
        queue_.push_back({.gpu = second});
      return;
    }

    const bool next_sends = sends_to_net(channel.gpus.size() + 1);
    const bool exit_is_open = next_sends || (is_multi_node_ && is(Pattern::ring));
    const auto start = static_cast<std::ptrdiff_t>(queue_.size());
    for (int offset = 1; offset < gpus_; ++offset) {
      const int gpu = (from + offset) % gpus_;
      if (!is_open(gpu)) continue;
      const Route& route = routes_.gpu_to_gpu(from, gpu);
      queue_.push_back({exit_is_open ? distance_from_net(channel.entry, gpu) : std::tuple{0, 0, 0},
                        {-static_cast<int>(route.bandwidth), route.hops},
                        offset,
                        gpu});
    }
    const std::span queued = std::span{queue_}.subspan(start);
    std::ranges::sort(queued, {}, [](const Next& next) {
      return std::tie(next.from_net, next.from_gpu, next.offset);
    });
    // The GPUs near the net are saved for the end, unless that costs something here.
    const auto ties = [&](const Next& next) { return next.from_gpu == queued.front().from_gpu; };
    if (exit_is_open && !next_sends && std::ranges::all_of(queued, ties))
      std::ranges::reverse(queued);
  }

  [[nodiscard]] std::tuple<int, int, int> distance_from_net(int net, int gpu) const {
    const Route& route = routes_.net_to_gpu(net, gpu);
    const int uplink = graph_.nodes[graph_.gpus[gpu].card].uplink;
    const Bandwidth left =
        std::min(terrain_.budget.left(uplink), terrain_.budget.left(graph_.links[uplink].opposite));
    return {-static_cast<int>(route.bandwidth), -static_cast<int>(left), route.hops};
  }

  void finish_channel() {
    if (!spend_step()) return;
    ++count_;
    if (replaces({count_, hops_, settings_}, {best_.count(), best_.hops, best_.settings},
                 trial_.contest)) {
      best_ = {settings_, {channels_.begin(), channels_.begin() + count_}, hops_};
      if (count_ == trial_.most_count) steps_ = kPerfect;
    }
    if (count_ < trial_.most_count) start_channel();
    --count_;
  }

  /// Lower comes first. Bandwidths are negated, and cut to whole numbers.
  struct Next {
    std::tuple<int, int, int> from_net{};
    std::pair<int, int> from_gpu{};
    int offset = 0;
    int gpu = 0;
  };

  Terrain& terrain_;
  const topology::Graph& graph_;
  const Routes& routes_;
  const Trial& trial_;
  Settings settings_;
  Channels& best_;
  int gpus_;
  bool is_multi_node_;

  int steps_;
  int hops_;
  int count_ = 0;  // Of the complete channels.
  std::vector<Channel> channels_;
  std::vector<char> is_used_;  // By channel and GPU.
  std::vector<int> wire_load_;
  std::vector<Next> queue_;  // A stack, with a stretch for each GPU that is choosing.
};

}  // namespace

Terrain::Terrain(const topology::View& machine)
    : view(&machine), routes(machine), budget(machine.graph()) {
  candidates_.resize(static_cast<std::size_t>(PathType::dis) + 1);
  for (auto& by_gpu : candidates_) by_gpu.resize(machine.graph().gpus.size() + 1);
  for (int net = 0; net < machine.graph().net_count() && machine.is_multi_node(); ++net) {
    const int owner = owners.emplace_back(topology::owner_of(machine, net));
    std::ranges::stable_partition(first_gpus.emplace_back(machine.nearest_gpus(net)),
                                  [&](int gpu) { return gpu == owner; });
  }
}

const std::vector<int>& Terrain::candidate_nets(int gpu, PathType limit) {
  std::optional<std::vector<int>>& known = candidates_[static_cast<std::size_t>(limit)][gpu + 1];
  if (!known) {
    std::vector<int> gpus(gpu == kNone ? view->graph().gpus.size() : 1);
    std::iota(gpus.begin(), gpus.end(), std::max(gpu, 0));
    known = topology::candidate_nets(*view, gpus, limit);
  }
  return *known;
}

int attempt(Terrain& terrain, const Trial& trial, Channels& best) {
  return Attempt(terrain, trial, best).run();
}

}  // namespace ringway::channels

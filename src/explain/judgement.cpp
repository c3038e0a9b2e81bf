#include "explain/judgement.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include <fmt/core.h>

#include "explain/scan.hpp"
#include "schedule/direct.hpp"

namespace ringway::explain {
namespace {

using topology::GpuModel;

/// A measurement is taken for a slower algorithm's only if it comes this close to that.
constexpr double kLikeness = 0.9;
/// No healthy machine beats its expected figure by more.
constexpr double kMaxShare = 1.2;

topology::HostNetwork ports(int count, double gigabits) {
  return {count, Rate::of_bits(gigabits * 1e9)};
}

double gigabits_of(topology::HostNetwork network) {
  return network.ports * network.line_rate.bits_per_second() / 1e9;
}

/// The slowest network with which such hosts are commonly built.
topology::HostNetwork least_network(const GpuModel& gpu, int gpus_per_host) {
  if (gpu.links == 0) return ports(1, 1);
  if (gpu.gcn.empty() && gpu.sm < 80) return ports(1, 10);
  const bool is_recent_board = gpus_per_host >= 8 && gpu.nic_gigabits >= 400;
  return is_recent_board ? ports(8, 200) : ports(1, 100);
}

/// Cards may sit in narrow slots or on two sockets. A few modules may be part of a board that
/// shares their links out among four, or of a DGX-1, and NCCL gives them fewer channels.
double least_inside_share(const GpuModel& gpu, int gpus_per_host) {
  if (gpu.links == 0) return gpus_per_host > 2 ? 0.4 : 1;
  if (gpu.wiring == GpuModel::Wiring::cube_mesh) return gpus_per_host < 8 ? 0.5 : 1;
  return gpu.wiring == GpuModel::Wiring::nvswitch
             ? std::clamp((gpus_per_host - 1) / 3.0, 1 / 3.0, 1.0)
             : 1;
}

class Judge {
 public:
  Judge(Judgement& made, const Overrides& given, Expectations& expectations)
      : made_(made),
        setting_(made.setting),
        run_(*made.run),
        given_(given),
        expectations_(expectations) {}

  void judge() {
    if (lacks_basics()) return;
    const Hardware usual = usual_hardware();
    made_.hardware = usual;
    choose_curves(usual);
    const bool is_all_guessed = is_gpu_unknown() && run_.gpu.empty() && made_.is_network_assumed;
    if (made_.share() >= kSlowFraction && !is_all_guessed) return approve();
    if (!run_.is_ringway && (is_normal_as_another() || is_normal_on_less(usual))) return;
    if (is_cut_short()) return;
    made_.verdict = Verdict::slow;
    if (made_.is_network_assumed) {
      made_.notes.push_back(fmt::format(
          "It is slow even for {:g} Gbit/s a host. If yours have less, say so with --network.",
          gigabits_of(least_hardware(usual).network)));
    }
    if (is_gpu_unknown()) choose_curves(*(made_.hardware = least_hardware(usual)));
  }

 private:
  [[nodiscard]] const Point& largest() const { return made_.points.back(); }
  [[nodiscard]] bool is_described() const {
    return given_.topology ||
           (given_.cluster != nullptr && given_.cluster->hosts.front().intra_host);
  }
  [[nodiscard]] bool is_gpu_unknown() const {
    return !run_.is_ringway && setting_.gpu == nullptr && !is_described();
  }

  bool doubt(std::string why, std::string needs) {
    made_.doubt = std::move(why);
    made_.needs = std::move(needs);
    return true;
  }

  bool lacks_basics() {
    if (made_.points.empty())
      return doubt("Its only size is 0.", "a sweep such as -b 8 -e 8G -f 2");
    if (!setting_.collective) return doubt("There is no model of it.", "");
    if (setting_.ranks == 0)
      return doubt("The table does not say how many ranks took part.",
                   "--hosts N --gpus-per-host N");
    if (setting_.ranks == 1) {
      return doubt(
          "One rank sends nothing, so these are the figures of a copy. If a launcher started "
          "several, nccl-tests was built without MPI.",
          "a run with -g 8, or a build with MPI=1");
    }
    if (!run_.is_ringway) return false;
    if (setting_.hosts == 1) {
      return doubt("On one host the speed is that of its memory, which no description gives.",
                   "a second log to compare with");
    }
    return given_.cluster == nullptr && !setting_.network &&
           doubt("The log does not say what joins the hosts.",
                 "--network 1x100Gbit/s, or --cluster FILE");
  }

  /// What is healthy on the fastest GPUs is healthy on any.
  Hardware usual_hardware() {
    const GpuModel* gpu = run_.is_ringway ? nullptr : setting_.gpu;
    int domain_hosts = setting_.domain_hosts;
    if (gpu == nullptr && !run_.is_ringway) {
      const GpuModel& rack = topology::gpu_model("gb200");
      const bool is_rack = !is_described() && setting_.gpus_per_host == rack.per_host;
      gpu = is_rack ? &rack : &topology::gpu_model(is_described() ? "h100" : "b200");
      if (is_rack) domain_hosts = std::min(setting_.hosts, given_.domain_hosts.value_or(18));
    }
    std::optional<topology::HostNetwork> network = setting_.network;
    if (given_.cluster != nullptr) {
      const auto& nics = given_.cluster->hosts[given_.cluster->hosts_with_ranks().front()].nics;
      if (!nics.empty()) network = {static_cast<int>(nics.size()), nics.front().wire.line_rate};
    }
    made_.is_network_assumed = !network && setting_.hosts > domain_hosts;
    if (!network && gpu != nullptr)
      network = ports(std::min(gpu->per_host, setting_.busy_gpus_per_host), gpu->nic_gigabits);
    return {gpu, network.value_or(ports(1, 100)), domain_hosts};
  }

  [[nodiscard]] Hardware least_hardware(Hardware hardware) const {
    if (is_gpu_unknown()) {
      hardware.gpu = &topology::gpu_model("t4");
      hardware.domain_hosts = 1;
    }
    if (!is_described() && hardware.domain_hosts == 1)
      hardware.inside_share = least_inside_share(*hardware.gpu, setting_.gpus_per_host);
    if (!made_.is_network_assumed) return hardware;
    hardware.network = least_network(*hardware.gpu, setting_.gpus_per_host);
    for (const auto& [name, host] : run_.info.hosts) {
      if (host.ports > 0 && host.ports < hardware.network.ports)
        hardware.network = ports(host.ports, 100);
    }
    return hardware;
  }

  std::optional<Curve> curve(const Hardware& hardware, Algorithm algorithm) {
    return expectations_.curve(setting_, run_, hardware, algorithm, largest().bytes);
  }
  [[nodiscard]] double share_of(const Curve& curve) const {
    return largest().busbw / made_.busbw(largest().bytes, curve.seconds(largest().bytes));
  }

  /// The header of Ringway's bench names an algorithm for each range of sizes.
  [[nodiscard]] Algorithm own_algorithm() const {
    const std::string_view last =
        trimmed(std::string_view(run_.algorithm).substr(run_.algorithm.rfind(',') + 1));
    for (const auto& [name, algorithm] : names_of(Algorithm{})) {
      if (algorithm < kDoubleTree && first_word(last) == name) return algorithm;
    }
    return Algorithm::automatic;
  }

  /// Every algorithm that the hardware can run. The first is the one that NCCL takes by default.
  std::vector<Curve> all_curves(const Hardware& hardware) {
    std::vector<Curve> curves;
    const auto add = [&](Algorithm algorithm) {
      if (std::optional<Curve> made = curve(hardware, algorithm))
        curves.push_back(std::move(*made));
    };
    const Collective collective = setting_.collective.value_or(Collective::send);
    const bool is_direct = schedule::is_always_direct(collective) || collective == Collective::send;
    const Algorithm usual = run_.is_ringway ? own_algorithm() : Algorithm::ring;
    add(is_direct ? Algorithm::direct : usual);
    if (collective != Collective::all_reduce || run_.is_ringway) return curves;
    add(kNvls);
    // A board of four has no NVSwitch.
    const bool is_sure = is_described() || setting_.gpus_per_host * hardware.domain_hosts > 4;
    if (is_sure && share_of(curves.back()) < share_of(curves.front()))
      std::swap(curves.front(), curves.back());
    if (setting_.hosts <= hardware.domain_hosts) return curves;
    add(Algorithm::tree);
    if (setting_.hosts > 2 * hardware.domain_hosts &&
        share_of(curves.back()) < share_of(curves.front()))
      std::swap(curves.front(), curves.back());
    if (setting_.hosts > 2 * hardware.domain_hosts &&
        std::ranges::all_of(curves, [&](const Curve& each) { return share_of(each) > kMaxShare; }))
      add(kInSwitch);
    return curves;
  }

  /// NCCL's choice changes with its version and the site's settings, within reason: it leaves a
  /// ring that is slow to start, and takes a tree that is slower than the ring only then.
  [[nodiscard]] bool may_be_chosen(const Curve& curve, const std::vector<Curve>& all) const {
    if (share_of(curve) <= share_of(all.front())) return true;
    const double ring =
        std::ranges::min_element(all, {}, &Curve::algorithm)->saturation(largest().bytes);
    return curve.algorithm == Algorithm::tree ? ring < 0.9
                                              : curve.algorithm != Algorithm::ring || ring >= 0.5;
  }

  /// No table says which algorithm ran. Another than the default is taken where the measurement is
  /// more like it.
  void choose_curves(const Hardware& hardware) {
    std::vector<Curve> curves = all_curves(hardware);
    const double usual = share_of(curves.front());
    const auto distance = [&](const Curve& each) {
      const double share = share_of(each);
      const bool fits = share == usual || share >= (share > usual ? kLikeness : kSlowFraction);
      return fits && may_be_chosen(each, curves) ? std::abs(std::log(std::max(share, 1e-9))) : 1e9;
    };
    slowest_ = std::ranges::max(curves, {}, [&](const Curve& each) {
      return may_be_chosen(each, curves) ? share_of(each) : -1;
    });
    std::iter_swap(curves.begin(), std::ranges::min_element(curves, {}, distance));
    made_.curves.clear();
    made_.faster.clear();
    const double taken = share_of(curves.front());
    for (Curve& each : curves)
      (share_of(each) < taken ? made_.faster : made_.curves).push_back(std::move(each));
  }

  void approve() {
    made_.verdict = Verdict::healthy;
    if (is_gpu_unknown()) {
      setting_.inferred.push_back(
          fmt::format("the GPU is unknown, so this is held to the fastest, {}",
                      made_.hardware.value().gpu->name));
      setting_.domain_hosts = made_.hardware.value().domain_hosts;
    }
    if (made_.share() > kMaxShare && made_.curves.front().saturation(largest().bytes) > 0.5) {
      made_.notes.push_back(fmt::format(
          "That is more than these links could carry, so the machine has others: {} would say "
          "which.",
          made_.curves.front().technology == Technology::network ? "--network" : "--topology"));
    }
  }

  /// Runs the test with another collective or machine, and keeps nothing of it.
  template <class Change>
  [[nodiscard]] bool would_be_healthy(const Hardware& hardware, const Change& change) {
    Judgement other = made_;
    change(other.setting);
    Judge(other, given_, expectations_).choose_curves(hardware);
    return other.share() >= kSlowFraction;
  }

  bool is_normal_as_another() {
    if (!setting_.or_else) return false;
    const Collective other = *setting_.or_else;
    const auto rename = [&](Setting& setting) {
      setting.collective = other;
      setting.name = collective_name(other);
    };
    return would_be_healthy(made_.hardware.value(), rename) &&
           doubt(fmt::format("That is slow for {} and normal for {}, whose columns are the same.",
                             setting_.name, collective_name(other)),
                 fmt::format("--collective {}", collective_name(other)));
  }

  bool is_normal_on_less(const Hardware& usual) {
    const std::string network = fmt::format("--network {}x{:g}Gbit/s", usual.network.ports,
                                            gigabits_of(usual.network) / usual.network.ports);
    if (setting_.is_placement_guessed && setting_.hosts == 1 && !is_gpu_unknown())
      return doubt("That is slow on one host, but the ranks may be on several.", "--hosts N");
    if (!would_be_healthy(least_hardware(usual), [](Setting& /*same*/) {})) return false;
    if (is_gpu_unknown()) {
      made_.curves.clear();
      return doubt(run_.gpu.empty() ? "The log does not name the GPU."
                                    : fmt::format("The links of '{}' are not known.", run_.gpu),
                   fmt::format("--gpu MODEL{}, or --topology FILE",
                               made_.is_network_assumed ? " --network NxRATE" : ""));
    }
    if (!made_.is_network_assumed) {
      return doubt(
          "That is slow on the usual board, and normal where the GPUs have fewer links to each "
          "other.",
          "--topology FILE, with the output of `nvidia-smi topo -m`");
    }
    return doubt(
        fmt::format(
            "That is slow for the usual {:g} Gbit/s a host, and normal for a smaller network.",
            gigabits_of(usual.network)),
        fmt::format("{}, with what a host really has", network));
  }

  /// Healthy machines differ several times over at middle sizes. So slow needs a sweep that has
  /// levelled off, or on a known machine a figure far too low for its size.
  bool is_cut_short() {
    double saturation = slowest_.saturation(largest().bytes);
    const auto earlier = std::ranges::find_if(
        made_.points | std::views::reverse,
        [&](const Point& point) { return point.bytes <= largest().bytes / 1.9; });
    const bool is_alone = earlier == made_.points.rend();
    const double rise = is_alone ? 1 : largest().busbw / std::max(earlier->busbw, 0.005);
    // NCCL gives a pair of ranks more channels as the size grows, so that curve has early shelves.
    const bool may_be_shelf =
        setting_.collective == Collective::send && largest().bytes < 256 * kMiB;
    if (may_be_shelf) saturation = 0;
    const bool is_level = std::abs(rise - 1) <= 0.1;
    const double far_below = saturation >= 0.98 ? 0.5 : 0.33;
    const bool is_far_below = share_of(slowest_) < (made_.is_network_assumed ? 0.1 : far_below);
    if (saturation >= 0.9 && (is_level || is_far_below)) return false;
    if (saturation >= 0.7 && is_level && !is_alone) return false;
    if (saturation < 0.9 || rise > 1) {
      return doubt(
          "The sweep stops before the links are full, where healthy machines differ widely.",
          fmt::format("a longer sweep: -b 8 -e {} -f 2",
                      largest().bytes < 4 * kGiB ? "8G" : "64G"));
    }
    return doubt("Its largest sizes disagree, so something else used the GPUs or the network.",
                 made_.is_network_assumed ? "a quiet run with -n 100, and --network NxRATE"
                                          : "a quiet run with -n 100");
  }

  Judgement& made_;
  Setting& setting_;
  const Run& run_;
  const Overrides& given_;
  Expectations& expectations_;
  Curve slowest_{};  // That NCCL may have chosen.
};

}  // namespace

std::vector<Point> points_of(const Table& table) {
  std::vector<Point> points;
  for (auto first = table.rows.begin(); first != table.rows.end();) {
    const auto last = std::find_if(first, table.rows.end(),
                                   [&](const Row& row) { return row.bytes != first->bytes; });
    std::vector<Point> same;
    for (; first != last; ++first)
      same.push_back(
          {first->bytes, first->first.seconds, first->best_seconds(), first->first.busbw});
    std::ranges::sort(same, {}, &Point::seconds);
    if (same.front().bytes > 0) points.push_back(same[same.size() / 2]);
  }
  return points;
}

Point quickest(const std::vector<Point>& points) {
  return std::ranges::min(points | std::views::take(4), {}, &Point::best_seconds);
}

double Judgement::expected_seconds(std::size_t bytes) const {
  double least = curves.front().seconds(bytes);
  for (const Curve& curve : curves) least = std::min(least, curve.seconds(bytes));
  // An algorithm that did not run at the largest size may still have at the small ones.
  for (const Curve& curve : faster) {
    if (curve.saturation(bytes) < 0.5 && bytes < points.back().bytes)
      least = std::min(least, curve.seconds(bytes));
  }
  return least;
}

double Judgement::busbw(std::size_t bytes, double seconds) const {
  return static_cast<double>(bytes) / seconds / 1e9 *
         bus_factor(setting.collective.value_or(Collective::send), setting.ranks);
}

bool Judgement::has_wrong_values() const {
  // Old tables give the largest rounding error, which is far below 1.
  const auto is_wrong = [](const Row& row) {
    return row.first.wrong >= 1 || (row.in_place && row.in_place->wrong >= 1);
  };
  return run->has_wrong_values || std::ranges::any_of(table->rows, is_wrong);
}

Judgement judge(const Log& log, const Table& table, const Overrides& given,
                Expectations& expectations) {
  const Run& run = log.runs[table.run];
  Judgement made{&log, &table, &run, infer_setting(table, run, given), points_of(table)};
  Judge(made, given, expectations).judge();
  return made;
}

}  // namespace ringway::explain

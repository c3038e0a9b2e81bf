#include "explain/suspects.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "base/host_list.hpp"
#include "explain/scan.hpp"

namespace ringway::explain {
namespace {

Suspect sockets() {
  return {.cause = Cause::sockets,
          .title = "NCCL fell back to TCP sockets",
          .evidence = "",
          .confirm = "NCCL_DEBUG=INFO <test> | grep 'Using network' shows Socket",
          .change = "Give the job the RDMA devices, and the verbs library or network plugin."};
}

Suspect no_gpudirect() {
  return {.cause = Cause::gpudirect_off,
          .title = "GPUDirect RDMA is off",
          .evidence = "",
          .confirm = "NCCL_DEBUG=INFO <test> | grep 'via NET' lacks GDRDMA",
          .change = "Load nvidia_peermem, or set NCCL_NET_GDR_LEVEL=PHB if a CPU is in between."};
}

Suspect few_nics() {
  return {.cause = Cause::one_nic,
          .title = "Only one NIC, or a few, carry the traffic",
          .evidence = "",
          .confirm = "NCCL_DEBUG=INFO <test> | grep 'NET/IB : Using' lists fewer than ibstat",
          .change = "Bring every port up, pass all to the container, and check NCCL_IB_HCA."};
}

Suspect no_peer_to_peer() {
  return {.cause = Cause::p2p_off,
          .title = "Peer-to-peer is off, so data goes through host memory",
          .evidence = "",
          .confirm = "nvidia-smi topo -p2p r is not OK; NCCL_DEBUG=INFO shows 'via SHM'",
          .change = "Unset NCCL_P2P_DISABLE, and let one container see all GPUs."};
}

Suspect with(Suspect suspect, std::string evidence, const std::string& proof = "") {
  suspect.evidence = std::move(evidence);
  suspect.quote = proof;
  suspect.is_proven = !proof.empty();
  return suspect;
}

/// Ranks causes by how far the measurement lies outside what each has been seen to give.
class Lineup {
 public:
  explicit Lineup(const Judgement& judgement)
      : judgement_(judgement),
        setting_(judgement.setting),
        info_(judgement.run->info),
        hardware_(judgement.hardware.value()),
        share_(judgement.share()),
        suspects_(proven_by(info_)) {}

  std::vector<Suspect> rank() && {
    if (judgement_.run->is_ringway) {
      add_own_causes();
    } else if (!is_proven(Cause::sockets)) {
      add_variables();
      if (hardware_.domain_hosts > 1) add_domain();
      setting_.hosts > hardware_.domain_hosts ? add_network_causes() : add_host_causes();
    }
    add_interference();
    // Beside a proven cause, only those that fit the figure are worth a check.
    if (!suspects_.empty())
      std::erase_if(ranked_,
                    [&](const auto& entry) { return misfits_.contains(entry.second.cause); });
    std::ranges::stable_sort(ranked_, {}, [](const auto& entry) { return entry.first; });
    for (auto& [distance, suspect] : ranked_) suspects_.push_back(std::move(suspect));
    for (Suspect& suspect : suspects_) suspect.gain = 1 / std::max(share_, 1e-6);
    return std::move(suspects_);
  }

 private:
  [[nodiscard]] bool is_proven(Cause cause) const {
    return std::ranges::count(suspects_, cause, &Suspect::cause) > 0;
  }

  /// `rarity` orders those that fit equally well.
  void add(Suspect suspect, double value, double low, double high, double rarity) {
    if (is_proven(suspect.cause)) return;
    const double outside =
        std::max({0.0, std::log(low / std::max(value, 1e-9)), std::log(value / high)});
    if (outside > 0) misfits_.insert(suspect.cause);
    ranked_.emplace_back(outside + rarity, std::move(suspect));
  }

  void add_by_share(Suspect suspect, double low, double high, double rarity) {
    const bool fits = low <= share_ && share_ <= high;
    suspect.evidence = fmt::format("That leaves {:.0f} to {:.0f}%{}.", 100 * low, 100 * high,
                                   fits ? ", as here" : fmt::format(", not {:.0f}%", 100 * share_));
    add(std::move(suspect), share_, low, high, rarity);
  }

  /// Through one host's NICs, in GB/s, if a ring ran.
  [[nodiscard]] double host_rate() const {
    const double busbw = judgement_.points.back().busbw;
    if (setting_.collective != Collective::all_to_all) return busbw;
    return busbw * setting_.gpus_per_host * (setting_.ranks - setting_.gpus_per_host) /
           (setting_.ranks - 1);
  }

  void add_network_causes() {
    constexpr double kMaxOverSockets = 8;
    const double rate = host_rate();
    if (info_.network.empty()) {
      add(with(sockets(), fmt::format("Sockets give a host under {:g} GB/s; this has {:.3g}.",
                                      kMaxOverSockets, rate)),
          rate, 0.01, kMaxOverSockets, 0);
    }
    add_nics(rate);
    if (setting_.collective == Collective::send) add_by_share(few_channels(), 0.2, 0.75, 0);
    const auto is_direct = [](const auto& entry) { return !entry.second.direct_line.empty(); };
    if (std::ranges::none_of(info_.hosts, is_direct)) add_by_share(no_gpudirect(), 0.05, 0.5, 0.1);
    add_by_share(access_control(), 0.25, 0.6, 0.15);
    add_by_share(slow_link(), 0.25, 0.75, 0.2);
    add_by_share(congestion(), 0.3, 0.75, setting_.hosts > 4 ? 0.05 : 0.3);
  }

  void add_nics(double rate) {
    const int wanted = std::min(hardware_.network.ports, setting_.gpus_per_host);
    if (wanted < 2 || setting_.collective == Collective::send) return;
    for (const auto& [name, host] : info_.hosts) {
      const bool is_whole = std::ssize(host.gpus) >= setting_.gpus_per_host;
      if (is_whole && std::ssize(host.nets) >= wanted) return;
      const bool lists_fewer = host.ports > 0 && host.ports < wanted;
      const bool uses_one = is_whole && host.nets.size() == 1;
      if (!lists_fewer && !uses_one) continue;
      const std::string& channel = host.direct_line.empty() ? host.staged_line : host.direct_line;
      suspects_.push_back(
          with(few_nics(),
               fmt::format("NCCL uses {} of {} on {}.", lists_fewer ? host.ports : 1, wanted, name),
               lists_fewer ? host.ports_line : channel));
      return;
    }
    const double one =
        hardware_.network.line_rate.bytes_per_second() / 1e9 * hardware_.network.ports / wanted;
    const double most =
        setting_.hosts == 2 && setting_.collective == Collective::all_reduce ? 1.9 * one : one;
    add(with(few_nics(), fmt::format("One of {} gives up to {:.3g} GB/s; this has {:.3g}.", wanted,
                                     most, rate)),
        rate, 0.7 * one, most, 0.05);
  }

  static Suspect few_channels() {
    return {.cause = Cause::few_channels,
            .title = "NCCL gives a pair of ranks too few channels to fill a NIC",
            .evidence = "",
            .confirm = "NCCL_NCHANNELS_PER_NET_PEER=8 <test> is faster",
            .change = "Set that, and NCCL_P2P_NET_CHUNKSIZE=524288, for jobs that send in pairs."};
  }
  static Suspect access_control() {
    return {.cause = Cause::acs,
            .title = "PCIe ACS sends peer traffic through the CPU",
            .evidence = "",
            .confirm = "sudo lspci -vvv | grep ACSCtl shows SrcValid+",
            .change = "Turn ACS off on bare metal. In a VM keep it, and turn on ATS in the NICs."};
  }
  static Suspect slow_link() {
    return {.cause = Cause::slow_link,
            .title = "One slow port, cable or slot holds all ranks back",
            .evidence = "",
            .confirm = "ibstat | grep Rate, and lspci -vv | grep downgraded, on every host",
            .change = "Run hosts in pairs, give explain all the logs, and mend the host it names."};
  }
  static Suspect congestion() {
    return {.cause = Cause::congested_spine,
            .title = "The spine is congested or oversubscribed",
            .evidence = "",
            .confirm = "the same test is healthy on hosts of one leaf switch",
            .change = "Order hosts with `ringway plan`; try NCCL_IB_QPS_PER_CONNECTION=4."};
  }

  void add_host_causes() {
    const bool has_links = judgement_.curves.front().scene->site.has_gpu_links;
    if (!info_.shared_memory_line.empty() && !is_proven(Cause::p2p_off) && has_links) {
      suspects_.push_back(
          with(no_peer_to_peer(), "NVLink is passed over.", info_.shared_memory_line));
    } else if (info_.peer_to_peer_line.empty()) {
      Suspect suspect = no_peer_to_peer();
      if (has(judgement_.run->gpu, "GeForce"))
        suspect.change =
            "GeForce drivers do not allow it: only other cards, or an NVLink bridge, do.";
      has_links ? add_by_share(suspect, 0.01, 0.15, 0) : add_by_share(suspect, 0.15, 0.75, 0);
    }
    if (has_links) {
      const bool is_amd = !hardware_.gpu->gcn.empty();
      add_by_share(
          {.cause = Cause::nvlink_down,
           .title = is_amd ? "An xGMI link is down" : "NVLinks are down",
           .evidence = "",
           .confirm = is_amd ? "amd-smi xgmi shows a link down or slow"
                             : "nvidia-smi nvlink --status shows an inactive link",
           .change =
               "Restart the host, and its fabric manager; if it stays, have the board mended."},
          0.05, 0.75, 0.1);
    } else {
      add_by_share(access_control(), 0.25, 0.6, 0.1);
      add_by_share({.cause = Cause::narrow_slot,
                    .title = "A GPU's slot is narrow or of an older generation",
                    .evidence = "",
                    .confirm = "nvidia-smi -q | grep -A6 'GPU Link Info', under load",
                    .change = "Move or reseat the card, so that it has 16 lanes."},
                   0.06, 0.55, 0.15);
    }
    add_by_share({.cause = Cause::busy_gpu,
                  .title = "A GPU is throttled, or has other work",
                  .evidence = "",
                  .confirm = "nvidia-smi -q -d PERFORMANCE,PIDS during the test",
                  .change = "End the other work, or mend the power limit or the cooling."},
                 0.4, 0.75, 0.2);
  }

  void add_domain() {
    const Suspect suspect{
        .cause = Cause::nvlink_domain_off,
        .title = "NVLink between the hosts is not in use",
        .evidence = "",
        .confirm = "NCCL_DEBUG=INFO <test> | grep MNNVL shows 0; nvidia-imex-ctl -N",
        .change = "Start IMEX, and keep to one rack. If the hosts are apart, say --domain 1."};
    if (info_.domain_gpus == 0) {
      suspects_.push_back(with(suspect, "NCCL found no domain.", info_.domain_line));
    } else if (!info_.domain_gpus) {
      add_by_share(suspect, 0.05, 0.5, 0);
    }
  }

  void add_variables() {
    for (const char* const name :
         {"NCCL_MAX_NCHANNELS", "NCCL_MAX_CTAS", "NCCL_PROTO", "NCCL_ALGO", "NCCL_P2P_LEVEL"}) {
      const NcclInfo::Setting* const setting = info_.setting(name);
      if (setting == nullptr || same_word(setting->value, "simple")) continue;
      ranked_.emplace_back(0.02,
                           Suspect{.cause = Cause::variable,
                                   .title = fmt::format("{} overrules NCCL's own choice", name),
                                   .evidence = fmt::format("It is set to {}.", setting->value),
                                   .quote = setting->line,
                                   .confirm = fmt::format("env -u {} <test> is faster", name),
                                   .change = "Unset it, also in /etc/nccl.conf."});
    }
  }

  void add_own_causes() {
    const std::string confirm = "ringway bench --trace DIR, then ringway explain DIR";
    Suspect link = slow_link();
    Suspect shared = congestion();
    link.confirm = shared.confirm = confirm;
    shared.change = "Describe the fabric, and set RINGWAY_CLUSTER or use `ringway plan`.";
    add_by_share(link, 0.01, 0.75, 0.1);
    add_by_share(shared, 0.2, 0.75, setting_.hosts > 2 ? 0.05 : 0.3);
    if (!has(judgement_.run->transport, "tcp")) return;
    add({.cause = Cause::sockets,
         .title = "TCP is limited by a core",
         .evidence = fmt::format("A connection gives 1 to 5 GB/s; this has {:.3g}.", host_rate()),
         .confirm = "top shows the ranks' time in the kernel",
         .change = "Set RINGWAY_TRANSPORT=ucx, or raise RINGWAY_CONNECTIONS."},
        host_rate(), 1, 5, 0);
  }

  /// A fault of the hardware slows both halves of a row alike.
  void add_interference() {
    const std::vector<Row>& rows = judgement_.table->rows;
    const auto large = std::span{rows}.last(std::min<std::size_t>(rows.size(), 6));
    const auto uneven = std::ranges::count_if(large, [](const Row& row) {
      return row.in_place &&
             std::max(row.first.seconds, row.in_place->seconds) > 1.3 * row.best_seconds();
    });
    if (uneven < 2) return;
    ranked_.emplace_back(
        0.01,
        Suspect{.cause = Cause::interference,
                .title = "Another job uses the GPUs or the network",
                .evidence = fmt::format("The halves of {} of the last {} rows differ by over 30%.",
                                        uneven, large.size()),
                .confirm = "nvidia-smi on each host shows other processes",
                .change = "Run it on idle hosts, with -n 100."});
  }

  const Judgement& judgement_;
  const Setting& setting_;
  const NcclInfo& info_;
  Hardware hardware_;
  double share_;
  std::vector<Suspect> suspects_;
  std::vector<std::pair<double, Suspect>> ranked_;
  std::set<Cause> misfits_;
};

}  // namespace

std::vector<Suspect> proven_by(const NcclInfo& info) {
  if (!info.sockets_line.empty())
    return {with(sockets(), "They carry a few GB/s at most.", info.sockets_line)};
  std::vector<Suspect> suspects;
  // Older GPUs receive directly and send through memory, so one mark clears a host.
  std::vector<std::string> staged;
  std::string proof;
  for (const auto& [name, host] : info.hosts) {
    if (host.staged_line.empty() || !host.direct_line.empty()) continue;
    staged.push_back(name);
    if (proof.empty()) proof = host.staged_line;
  }
  if (!staged.empty()) {
    suspects.push_back(with(no_gpudirect(),
                            fmt::format("No network channel of {} has the mark GDRDMA.",
                                        shortened(fold_names(staged), 60)),
                            proof));
  }
  if (!info.shared_memory_line.empty() && info.peer_to_peer_line.empty())
    suspects.push_back(with(no_peer_to_peer(), "No channel uses P2P.", info.shared_memory_line));
  return suspects;
}

std::vector<Suspect> find_suspects(const Judgement& judgement) {
  if (judgement.verdict == Verdict::slow) return Lineup(judgement).rank();
  return proven_by(judgement.run->info);
}

}  // namespace ringway::explain

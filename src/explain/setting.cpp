#include "explain/setting.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include <fmt/core.h>

#include "explain/logs/row_text.hpp"

namespace ringway::explain {
namespace {

using enum Collective;

/// Of an NVL72 rack.
constexpr int kDefaultDomainGpus = 72;
constexpr int kDefaultGpusPerHost = 8;

/// The ratios of busbw to algbw that the rounding of every row allows.
struct Ratio {
  double low = 0;
  double high = 2;

  explicit Ratio(const std::vector<Row>& rows) {
    const auto narrow = [&](const Row::Half& half) {
      const double error = std::max(half.algbw, half.busbw) < 1000 ? 0.00501 : 0.0501;
      const double slack = error + half.algbw_error;
      if (half.algbw <= slack || half.algbw >= 1e4) return;
      low = std::max(low, (half.busbw - error) / (half.algbw + slack));
      high = std::min(high, (half.busbw + error) / (half.algbw - slack));
    };
    for (const Row& row : rows) {
      narrow(row.first);
      if (row.in_place) narrow(*row.in_place);
    }
  }

  [[nodiscard]] bool allows(double ratio) const { return low <= ratio && ratio <= high; }

  /// Of several counts, the roundest, if there are few enough for it to stand out.
  [[nodiscard]] int ranks(Collective collective) const {
    const double top = collective == all_reduce ? 2 : 1;
    if (high >= top) return 0;
    const int fewest = static_cast<int>(std::ceil((top / (top - low)) - 1e-9));
    const int most = static_cast<int>(std::min<double>((top / (top - high)) + 1e-9, kMaxRanks));
    if (most > 1.5 * fewest || most < fewest) return 0;
    int step = kMaxRanks;
    while (most / step * step < fewest) step /= 2;
    return most / step * step;
  }
};

/// How many times `count` elements the size is; 0 if the table does not say.
std::size_t shares_in(const Row& row) {
  const std::size_t share = row.count * element_bytes(row.type);
  return share == 0 || row.bytes % share != 0 || row.bytes / share > kMaxRanks ? 0
                                                                               : row.bytes / share;
}

class Inference {
 public:
  Inference(const Table& table, const Run& run, const Overrides& given)
      : run_(run), given_(given), last_(table.rows.back()), ratio_(table.rows) {}

  Setting infer() && {
    count_listed_ranks();
    name_collective();
    count_ranks();
    name_gpu();
    place_ranks();
    find_domain();
    find_network();
    return std::move(made_);
  }

 private:
  template <class... Args>
  void say(fmt::format_string<Args...> format, Args&&... args) {
    made_.inferred.push_back(fmt::format(format, std::forward<Args>(args)...));
  }

  /// With NCCL_TESTS_SPLIT the figures are those of one group.
  void count_listed_ranks() {
    for (const auto& [rank, line] : run_.ranks) {
      made_.busy_gpus_per_host = std::max(made_.busy_gpus_per_host, ++all_on_host_[line.host]);
      if (line.group != run_.ranks.begin()->second.group) continue;
      if (on_host_[line.host]++ == 0) made_.host_names.push_back(line.host);
      ++listed_;
    }
    const int highest = run_.ranks.empty() ? 0 : run_.ranks.rbegin()->first + 1;
    const bool is_split = listed_ < std::ssize(run_.ranks);
    made_.ranks = is_split ? listed_ : std::max({highest, run_.info.ranks, run_.gpus_per_process});
    if (run_.ranks.empty() && made_.ranks == 1) made_.ranks = 0;
    if (is_split) say("one of several groups, by the device list");
  }

  [[nodiscard]] bool fits(Collective collective) const {
    const std::size_t shares = shares_in(last_);
    if (shares > 1) return has_blocks(collective);
    if (has_blocks(collective)) return shares == 0 ? ratio_.low < 1 : ratio_.allows(0);
    return collective == all_reduce || ratio_.allows(1);
  }

  /// An all-to-all and a sendrecv cannot be checked in place.
  [[nodiscard]] Collective by_columns() {
    const bool has_root = last_.root.value_or(-1) >= 0;
    const bool has_op = !last_.op.empty() && last_.op != "none";
    const bool is_checked = last_.first.wrong && last_.in_place;
    const bool checks_once = is_checked && !last_.in_place->wrong;
    const std::size_t shares = shares_in(last_);
    if (shares > 1 || (shares == 0 && ratio_.high < 1 && ratio_.low > 0)) {
      if (has_op) return reduce_scatter;
      if (has_root) return gather;
      if (!is_checked) made_.or_else = all_to_all;
      return checks_once ? all_to_all : all_gather;
    }
    if (!ratio_.allows(1)) return all_reduce;
    if (has_root) return has_op ? reduce : broadcast;
    const bool is_between_more =
        made_.ranks > 2 && !ratio_.allows(bus_factor(all_reduce, made_.ranks));
    return checks_once || is_between_more ? send : all_reduce;
  }

  void name_collective() {
    if (given_.collective) made_.collective = collective_named(*given_.collective);
    if (!made_.collective) {
      made_.collective = collective_named(run_.program);
      // A script may name every program before it runs one.
      if (made_.collective && !run_.is_ringway && !fits(*made_.collective))
        made_.collective.reset();
    }
    if (run_.program == "hypercube" && !made_.collective) {
      made_.name = run_.program;
      return;
    }
    if (!made_.collective) {
      made_.collective = by_columns();
      say("{}{} from the columns", collective_name(*made_.collective),
          made_.collective == gather ? " (or scatter)" : "");
    }
    made_.name = collective_name(*made_.collective);
  }

  void count_ranks() {
    const Collective collective = made_.collective.value_or(send);
    const bool has_factor = collective == all_reduce || has_blocks(collective);
    const auto agrees = [&](int ranks) {
      if (ranks == 0) return false;
      if (has_blocks(collective) && shares_in(last_) > 0)
        return std::cmp_equal(shares_in(last_), ranks);
      return ratio_.low > ratio_.high || ratio_.allows(bus_factor(collective, ranks));
    };
    if (run_.is_ringway || agrees(made_.ranks)) return;
    if (made_.ranks > 0 && !has_blocks(collective) &&
        ratio_.high > 0.99 * bus_factor(collective, made_.ranks) &&
        ratio_.high < bus_factor(collective, made_.ranks)) {
      say("{} ranks by the device list, though busbw over algbw fits fewer", made_.ranks);
      return;
    }
    const int flagged = given_.hosts.value_or(0) * per_host_by_flags().value_or(0);
    if (flagged <= kMaxRanks && agrees(flagged)) {
      made_.ranks = flagged;
    } else if (has_blocks(collective) && shares_in(last_) > 0) {
      made_.ranks = static_cast<int>(shares_in(last_));
      say("{} ranks from size over count", made_.ranks);
    } else if (has_factor) {
      made_.ranks = ratio_.ranks(collective);
      if (made_.ranks > 0) say("{} ranks from busbw over algbw", made_.ranks);
    }
  }

  [[nodiscard]] std::optional<int> per_host_by_flags() const {
    return given_.gpus_per_host ? given_.gpus_per_host : given_.hints.gpu_count;
  }

  void name_gpu() {
    made_.gpu =
        given_.hints.gpu != nullptr ? given_.hints.gpu : topology::recognise_gpu(run_.gpu, {});
    // "a100" on the command line does not turn a card into a module.
    const topology::GpuModel* const listed = topology::recognise_gpu(run_.gpu, {});
    if (listed != nullptr && listed->name.starts_with(fmt::format("{}-", made_.gpu->name)))
      made_.gpu = listed;
    if (listed != nullptr && listed != made_.gpu) say("--gpu overrules the log's {}", run_.gpu);
  }

  /// A paste often has only some of the device list.
  [[nodiscard]] int per_host_by_log() {
    int most = 0;
    for (const auto& [host, count] : on_host_) most = std::max(most, count);
    if (listed_ == made_.ranks) return most;
    int devices = 0;
    for (const auto& [rank, line] : run_.ranks) devices = std::max(devices, line.device + 1);
    const bool shows_an_end = on_host_.size() > 1 || run_.ranks.contains(made_.ranks - 1);
    if (devices > 1 && shows_an_end) {
      say("{} GPUs a host from the device numbers", std::max(most, devices));
      return std::max(most, devices);
    }
    const int hosts = std::max(run_.host_count, run_.info.host_count);
    if (hosts > 0) return static_cast<int>(divide_up(made_.ranks, hosts));
    std::size_t seen = 0;
    for (const auto& [name, host] : run_.info.hosts) {
      seen += host.gpus.size();
      most = std::max(most, static_cast<int>(host.gpus.size()));
    }
    if (std::cmp_equal(seen, made_.ranks)) return most;
    return run_.gpus_per_process == made_.ranks ? made_.ranks : 0;
  }

  void place_ranks() {
    if (made_.ranks == 0) {
      const int hosts = given_.hosts.value_or(run_.host_count);
      const int each = per_host_by_flags().value_or(made_.gpu != nullptr ? made_.gpu->per_host : 0);
      made_.ranks = static_cast<int>(std::min<std::int64_t>(std::int64_t{hosts} * each, kMaxRanks));
      if (made_.ranks == 0) return;
      say("{} ranks, as if every GPU of {} hosts took part", made_.ranks, hosts);
    }
    int each = std::min(per_host_by_flags().value_or(0), made_.ranks);
    if (given_.hosts && made_.ranks % *given_.hosts == 0 &&
        (each == 0 || each * *given_.hosts > made_.ranks))
      each = made_.ranks / *given_.hosts;
    if (each == 0 || (listed_ == made_.ranks && on_host_.size() > 1)) each = per_host_by_log();
    if (each == 0) {
      each =
          std::min(made_.ranks, made_.gpu != nullptr ? made_.gpu->per_host : kDefaultGpusPerHost);
      made_.is_placement_guessed = made_.ranks > 1;
      if (made_.ranks > 1) say("{} GPUs a host, as is usual", each);
    }
    made_.gpus_per_host = each;
    made_.busy_gpus_per_host = listed_ < std::ssize(run_.ranks) ? made_.busy_gpus_per_host : each;
    made_.hosts = listed_ == made_.ranks && on_host_.size() > 1
                      ? static_cast<int>(on_host_.size())
                      : static_cast<int>(divide_up(made_.ranks, each));
    if (given_.hosts && *given_.hosts != made_.hosts)
      say("{} ranks on {} hosts, though --hosts says {}", made_.ranks, made_.hosts, *given_.hosts);
  }

  void find_domain() {
    if (made_.hosts < 2 || run_.is_ringway) return;
    const bool has_racks = made_.gpu != nullptr && made_.gpu->name.starts_with("gb");
    int hosts = has_racks ? kDefaultDomainGpus / made_.gpu->per_host : 1;
    if (run_.info.domain_gpus > 0) hosts = run_.info.domain_gpus.value() / made_.gpus_per_host;
    made_.domain_hosts = std::clamp(given_.domain_hosts.value_or(hosts), 1, made_.hosts);
    if (has_racks && !given_.domain_hosts && !(run_.info.domain_gpus > 0))
      say("NVLink joins up to {} hosts, as in an NVL72 rack", hosts);
  }

  void find_network() {
    made_.network = given_.hints.network;
    if (made_.network || made_.hosts < 2) return;
    const NcclInfo& info = run_.info;
    int listed = 0;
    int used = 0;
    for (const auto& [name, host] : info.hosts) {
      listed = std::max(listed, host.ports);
      used = std::max(used, static_cast<int>(host.nets.size()));
    }
    const bool has_board =
        made_.gpu != nullptr && made_.gpu->wiring == topology::GpuModel::Wiring::nvswitch;
    const auto gigabits = [](double count) { return Rate::of_bits(count * 1e9); };
    if (info.provider == "efa" && has_board) {
      made_.network = made_.gpu->sm < 90
                          ? topology::HostNetwork{4, gigabits(100)}
                          : topology::HostNetwork{made_.gpu->per_host, gigabits(400)};
    } else if (info.provider == "cxi" && used > 0) {
      made_.network = {used, gigabits(200)};
    } else if (listed > 0 && info.port_megabits > 0 && info.setting("NCCL_IB_HCA") == nullptr) {
      made_.network = {std::min(listed, std::max(made_.gpus_per_host, used)),
                       gigabits(info.port_megabits / 1e3)};
    } else {
      return;
    }
    say("{} x {} a host from NCCL's lines on {}", made_.network->ports,
        format_rate(made_.network->line_rate), info.provider.empty() ? "its ports" : info.provider);
  }

  const Run& run_;
  const Overrides& given_;
  const Row& last_;
  Ratio ratio_;
  Setting made_;
  std::map<std::string, int> on_host_, all_on_host_;
  int listed_ = 0;
};

}  // namespace

std::optional<Collective> collective_named(std::string_view name) {
  if (same_word(name, "sendrecv")) return send;
  if (same_word(name, "alltoallv")) return all_to_all;
  for (const auto& [known, collective] : command_names()) {
    if (same_word(name, known)) return collective;
  }
  return std::nullopt;
}

std::string_view collective_name(Collective collective) {
  return collective == send ? "sendrecv" : command_name(collective);
}

Setting infer_setting(const Table& table, const Run& run, const Overrides& given) {
  return Inference(table, run, given).infer();
}

}  // namespace ringway::explain

// Ringway's own description of a cluster. docs/clusters.md lists its keys.
#include <climits>
#include <filesystem>
#include <map>
#include <tuple>

#include "base/host_list.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "fabric/clos.hpp"
#include "fabric/toml_table.hpp"

namespace ringway::fabric {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::size_t kMaxTraffic = 65536;

enum class Kind { leaf_spine, fat_tree, rails };

Kind parse_kind(std::string_view what, std::string_view text) {
  // clang-format off
  static constexpr auto kKinds = std::to_array<Named<Kind>>({
      {"leaf-spine", Kind::leaf_spine}, {"spine-leaf", Kind::leaf_spine}, {"fat-tree", Kind::fat_tree},
      {"rail-optimised", Kind::rails}, {"rail-optimized", Kind::rails}, {"rail", Kind::rails}});
  // clang-format on
  return parse_name<Kind>(what, printable(text), kKinds);
}

class Reader {
 public:
  Reader(const toml::table& root, const std::string& path, const IntraHostLoader& loader)
      : top_(root, "the top of the file",
             {"version", "efficiency", "overhead", "latency", "fabric", "hosts", "links",
              "traffic"}),
        folder_(std::filesystem::path(path).parent_path()),
        loader_(loader) {}

  Cluster read() && {
    cluster_.overhead =
        given_or(top_.seconds("overhead"), kDefaultOverhead,
                 fmt::format("A step costs {} (overhead).", format_seconds(kDefaultOverhead)));
    const std::vector<Table> shapes =
        top_.tables("fabric", {"shape", "hosts_per_leaf", "leaves_per_pod", "spines", "uplinks",
                               "oversubscription", "bandwidth", "latency", "efficiency"});
    if (shapes.size() > 1) throw_invalid("line {}: there is a second [fabric]", shapes[1].line());
    has_shape_ = !shapes.empty();

    const std::vector<Table> blocks =
        top_.tables("hosts", {"names", "switch", "nics", "bandwidth", "latency", "efficiency",
                              "topology", "gpu", "ranks", "memory"});
    if (blocks.empty())
      throw_invalid("it has no [[hosts]], nor is it topology.conf or from ibnetdiscover");
    has_many_hosts_ = blocks.size() > 1 || blocks.front().names("names").size() > 1;
    for (const Table& block : blocks) add_hosts(block);
    if (has_shape_) add_shape(shapes.front());
    for (const Table& link :
         top_.tables("links", {"between", "bandwidth", "latency", "efficiency", "count"})) {
      add_links(link);
    }
    for (const int end : cluster_.dead_ends()) {
      cluster_.assume(fmt::format("{} on line {} leads nowhere, and is not a misspelt name.",
                                  cluster_.switches[end].name, cluster_.switches[end].line));
    }
    for (const Table& traffic : top_.tables("traffic", {"name", "from", "to", "rate", "collective",
                                                        "hosts", "size", "algorithm"})) {
      traffic.has("collective") ? add_rival(traffic) : add_streams(traffic);
    }
    return std::move(cluster_);
  }

 private:
  template <class Value>
  Value given_or(std::optional<Value> given, Value usual, std::string assumption) {
    if (!given) cluster_.assume(std::move(assumption));
    return given.value_or(usual);
  }

  Wire wire_of(const Table& table, Rate usual_rate, std::string_view kind) {
    const auto either = [&](std::string_view key, const auto& parse) {
      return (table.has(key) ? table : top_).read(key, parse);
    };
    return {given_or(table.read("bandwidth", parse_rate), usual_rate,
                     fmt::format("A {} with no bandwidth has {}.", kind, format_rate(usual_rate))),
            given_or(either("efficiency", parse_fraction), 1.0,
                     "All of the line rate is payload (efficiency)."),
            given_or(either("latency", parse_delay), kDefaultLatency,
                     fmt::format("A {} with no latency takes {}.", kind,
                                 format_seconds(kDefaultLatency)))};
  }

  void add_intra_host(const Table& block, const std::string& source, int nics, Rate rate,
                      Host& model) {
    const std::filesystem::path beside = folder_ / source;
    std::error_code ignored;
    const IntraHostRequest request{
        std::filesystem::exists(beside, ignored) ? beside.string() : source,
        block.text("gpu").value_or(""), nics, rate, has_many_hosts_};
    Host& known = furnished_[{request.source, request.gpu, nics, rate.bits_per_second()}];
    if (!known.intra_host)
      on_line(block.line("topology"), [&] { furnish(known, request, loader_); });
    model.intra_host = known.intra_host;
    model.intra_host_alone = known.intra_host_alone;
    model.ranks = known.ranks;
  }

  /// All that the hosts of a block have in common, but for their NICs.
  Host model_of(const Table& block, int nics, Rate rate) {
    Host model{"", block.line("names")};
    const std::optional<std::string> topology = block.text("topology");
    if (topology && loader_) add_intra_host(block, *topology, nics, rate, model);
    if (block.has("gpu") && !topology) block.require("topology");
    const int ranks = block.integer("ranks", 0, kMaxRanksOnHost).value_or(model.ranks);
    if (model.intra_host && ranks != 0 && ranks != model.ranks) {
      throw_invalid("line {}: a host with this topology has {} ranks, one for each GPU",
                    block.line("ranks"), model.ranks);
    }
    model.ranks = ranks;
    if (block.has("memory") || (ranks > 1 && !topology)) {
      model.memory = given_or(block.read("memory", parse_rate), kDefaultMemoryRate,
                              fmt::format("The ranks of a host share {:g} GB/s of memory (memory).",
                                          kDefaultMemoryRate.bytes_per_second() / 1e9));
    }
    return model;
  }

  void add_hosts(const Table& block) {
    block.require("names");
    const std::vector<std::string> switches = block.names("switch");
    const int listed = static_cast<int>(switches.size());
    int nics = block.integer("nics", 1, kMaxNics).value_or(listed > 1 ? listed : 0);
    if (listed > 1 && nics != listed) {
      throw_invalid("line {}: {} NICs need one switch or {}, not {}", block.line("nics"), nics,
                    nics, listed);
    }
    const bool is_plugged = listed > 0 || has_shape_;
    const Wire wire = is_plugged ? wire_of(block, kDefaultRate, "NIC")
                                 : Wire{block.read("bandwidth", parse_rate).value_or(kDefaultRate)};
    fastest_nic_ = std::max(fastest_nic_, wire.line_rate.bytes_per_second());
    Host model = model_of(block, nics, wire.line_rate);
    if (nics == 0) nics = model.intra_host ? std::max(1, model.intra_host->nets) : 1;

    for (std::string& name : block.names("names")) {
      model.name = std::move(name);
      on_line(model.line, [&] {
        const int host = cluster_.add_host(model);
        if (listed == 0 && has_shape_) loose_hosts_.push_back(host);
        for (int nic = 0; is_plugged && nic < nics; ++nic) {
          cluster_.add_nic(host, {wire, listed == 0 ? kNone
                                                    : cluster_.add_switch(switches[nic % listed],
                                                                          block.line("switch"))});
        }
      });
    }
  }

  void add_shape(const Table& table) {
    table.require("shape");
    table.require("hosts_per_leaf");
    const Kind kind = table.read("shape", parse_kind).value_or(Kind{});
    if (kind == Kind::fat_tree) table.require("leaves_per_pod");
    if (table.has("uplinks") && table.has("oversubscription")) {
      throw_invalid("line {}: give uplinks or oversubscription, not both", table.line("uplinks"));
    }
    if (loose_hosts_.empty())
      throw_invalid("line {}: [fabric] is for hosts with no 'switch', and there is none",
                    table.line());
    Shape shape{kind == Kind::rails,
                table.integer("hosts_per_leaf", 1, kMaxHosts).value_or(1),
                table.integer("leaves_per_pod", 1, kMaxSwitches),
                table.integer("spines", 1, kMaxSwitches),
                table.integer("uplinks", 1, kMaxSwitches),
                table.read("oversubscription", parse_ratio).value_or(1),
                wire_of(table, Rate::of_bytes(fastest_nic_), "link"),
                table.line()};
    if (!shape.uplinks && !table.has("oversubscription")) {
      shape.uplinks = shape.spines;
      cluster_.assume(shape.spines ? "A leaf has one link to each spine (uplinks)."
                                   : "No leaf is oversubscribed (uplinks or oversubscription).");
    }
    on_line(table.line(), [&] { build_shape(cluster_, shape, loose_hosts_); });
  }

  void add_link(const std::string& left, const std::string& right, const SwitchLink& like,
                int line) {
    const int left_host = cluster_.find_host(left);
    const int right_host = cluster_.find_host(right);
    if (left_host == kNone && right_host == kNone) {
      return cluster_.add_link({cluster_.add_switch(left, line), cluster_.add_switch(right, line),
                                like.wire, like.count});
    }
    if (left_host == right_host) throw_invalid("{} is linked to itself", left);
    const auto plug = [&](int host, int peer, const std::string& peers_name) {
      for (int cable = 0; host != kNone && cable < like.count; ++cable) {
        cluster_.add_nic(
            host, {like.wire, peer == kNone ? cluster_.add_switch(peers_name, line) : kNone, peer});
      }
    };
    plug(left_host, right_host, right);
    plug(right_host, left_host, left);
  }

  /// Each name on the left is linked to each on the right.
  void add_links(const Table& table) {
    table.require("between");
    const int line = table.line("between");
    const std::vector<std::string> ends = table.items("between");
    if (ends.size() != 2)
      throw_invalid("line {}: 'between' needs two names, not {}", line, ends.size());
    const SwitchLink like{kNone, kNone, wire_of(table, Rate::of_bytes(fastest_nic_), "link"),
                          table.integer("count", 1, kMaxLinks).value_or(1)};
    on_line(line, [&] {
      const std::vector<std::string> lefts = expand_names(ends[0]);
      const std::vector<std::string> rights = expand_names(ends[1]);
      if (lefts.empty() || rights.empty()) throw_invalid("a name in 'between' is empty");
      for (const std::string& left : lefts) {
        for (const std::string& right : rights) add_link(left, right, like, line);
      }
    });
  }

  [[nodiscard]] std::vector<int> hosts_at(const Table& table, std::string_view key) const {
    table.require(key);
    const std::string list = table.text(key).value_or("");
    return on_line(table.line(key), [&] { return cluster_.hosts_in(list); });
  }

  static std::string name_of(const Table& table) {
    return printable(table.text("name").value_or(fmt::format("traffic on line {}", table.line())));
  }

  static void refuse(const Table& table, Table::Keys keys, std::string_view kind) {
    for (const std::string_view key : keys) {
      if (table.has(key))
        throw_invalid("line {}: '{}' is not for traffic {}", table.line(key), key, kind);
    }
  }

  /// The shorter of the two lists starts again at its end.
  void add_streams(const Table& table) {
    refuse(table, {"hosts", "size", "algorithm"}, "with no 'collective'");
    const std::vector<int> from = hosts_at(table, "from");
    const std::vector<int> to = hosts_at(table, "to");
    BackgroundFlow stream{name_of(table), kNone, kNone, table.read("rate", parse_rate),
                          table.line()};
    for (std::size_t index = 0; index < std::max(from.size(), to.size()); ++index) {
      stream.from = from[index % from.size()];
      stream.to = to[index % to.size()];
      if (stream.from == stream.to) {
        throw_invalid("line {}: {} sends to itself", table.line("to"),
                      cluster_.hosts[stream.to].name);
      }
      count_traffic(table, 1);
      cluster_.background_flows.push_back(stream);
    }
  }

  void add_rival(const Table& table) {
    refuse(table, {"from", "to", "rate"}, "that is a collective");
    table.require("size");
    cluster_.background_collectives.push_back(
        {name_of(table), table.read("collective", parse_collective).value_or(Collective{}),
         table.read("size", parse_bytes).value_or(0),
         printable(table.text("algorithm").value_or("auto")), hosts_at(table, "hosts"),
         table.line()});
    count_traffic(table, cluster_.background_collectives.back().hosts.size());
  }

  void count_traffic(const Table& table, std::size_t senders) {
    senders_ += senders;
    if (senders_ > kMaxTraffic)
      throw_invalid("line {}: the traffic has more than {} senders", table.line(), kMaxTraffic);
  }

  Table top_;
  std::filesystem::path folder_;
  const IntraHostLoader& loader_;
  Cluster cluster_;
  bool has_shape_ = false;
  bool has_many_hosts_ = false;
  double fastest_nic_ = 0;
  std::size_t senders_ = 0;
  std::vector<int> loose_hosts_;
  std::map<std::tuple<std::string, std::string, int, double>, Host> furnished_;
};

/// Before the keys are checked, since a later version has more of them.
void check_version(const toml::table& root) {
  for (const auto& [key, value] : root) {
    if (!same_word(key.str(), "version")) continue;
    if (value.value<double>() == kFormatVersion ||
        value.value<std::string>() == std::to_string(kFormatVersion))
      continue;
    throw_invalid("line {}: this release of Ringway reads cluster files of version {} only",
                  key.source().begin.line, kFormatVersion);
  }
}

}  // namespace

Cluster read_cluster_file(std::string_view text, const std::string& path,
                          const IntraHostLoader& loader) {
  const toml::table root = parse_toml(text);
  check_version(root);
  return Reader(root, path, loader).read();
}

}  // namespace ringway::fabric

// What ibnetdiscover prints: for each switch or adapter a heading, and a line for each port.
#include <algorithm>
#include <cctype>
#include <map>

#include "base/host_list.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "fabric/readers.hpp"

namespace ringway::fabric {
namespace {

struct Port {
  int line;
  int number;
  std::string peer;
  int peers_number;
  Rate rate;
};

struct Node {
  int line;
  bool is_switch;
  std::string id;
  std::string description;
  std::vector<Port> ports{};
};

/// Takes the next text between two marks from `rest`; empty if there is none.
std::string_view take_between(std::string_view& rest, char open, char close) {
  const std::size_t start = rest.find(open);
  const std::size_t end = start == std::string_view::npos ? start : rest.find(close, start + 1);
  if (end == std::string_view::npos) return {};
  const std::string_view inner = rest.substr(start + 1, end - start - 1);
  rest.remove_prefix(end + 1);
  return inner;
}

/// From a word such as "4xNDR" after the peer's description.
Rate rate_in(std::string_view comment) {
  // Gbit/s of data on one lane, after the line code.
  // clang-format off
  static constexpr auto kLanes = std::to_array<Named<double>>({
      {"SDR", 2}, {"DDR", 4}, {"QDR", 8}, {"FDR10", 10}, {"FDR", 14.0625 * 64 / 66}, {"EDR", 25},
      {"HDR", 50}, {"NDR", 100}, {"XDR", 200}});
  // clang-format on
  for (const std::string& word : split(comment.substr(comment.rfind('"') + 1), " \t")) {
    const std::size_t times = word.find_first_not_of("0123456789");
    if (times == 0 || times > 2 || std::tolower(word[times]) != 'x') continue;
    return Rate::of_bits(
        1e9 * parse_integer("the width", word.substr(0, times), 1, 16) *
        parse_name<double>("the speed", printable(word.substr(times + 1)), kLanes));
  }
  throw_invalid("the port has no width and speed, such as 4xNDR");
}

Port read_port(std::string_view rest, int line) {
  const int number = parse_integer("the port", printable(take_between(rest, '[', ']')), 0, 1024);
  const std::string peer = lower_case(take_between(rest, '"', '"'));
  const int peers =
      parse_integer("the peer's port", printable(take_between(rest, '[', ']')), 0, 1024);
  return {line, number, peer, peers, rate_in(rest)};
}

std::vector<Node> read_nodes(std::string_view text) {
  std::vector<Node> nodes;
  int number = 0;
  for (const std::string_view raw : lines_of(text)) {
    ++number;
    std::string_view rest = trimmed(raw);
    const std::string kind = lower_case(rest.substr(0, rest.find_first_of(" \t")));
    if (rest.starts_with('[') && rest.find('"') != std::string_view::npos && !nodes.empty()) {
      nodes.back().ports.push_back(on_line(number, [&] { return read_port(rest, number); }));
    } else if (kind == "switch" || kind == "rt" || kind == "ca") {
      std::string id = lower_case(take_between(rest, '"', '"'));
      if (id.empty()) continue;
      nodes.push_back(
          {number, kind != "ca", std::move(id), std::string(take_between(rest, '"', '"'))});
    }
  }
  return nodes;
}

/// A host's start-up describes its adapters as "name mlx5_0" or "name HCA-1". Empty for others.
std::string host_name(const Node& adapter) {
  const std::vector<std::string> words = split(adapter.description, " ");
  const bool is_named =
      words.size() == 1 ||
      (words.size() == 2 && words[1].find_first_of("0123456789") != std::string::npos);
  if (!is_named || words[0] == "localhost" || words[0].starts_with("localhost.")) return "";
  return words[0];
}

/// A managed switch is described as "MF0;name:model/U1".
std::string switch_name(const Node& node) {
  std::string_view rest = node.description;
  const std::string_view inner = take_between(rest, ';', ':');
  return std::string(inner.empty() ? node.description : inner);
}

class Builder {
 public:
  Builder(std::vector<Node> nodes, Wire wire) : nodes_(std::move(nodes)), wire_(wire) {}

  Cluster build() && {
    add_switches();
    add_hosts();
    for (const Node& node : nodes_) {
      for (const Port& port : node.ports) on_line(port.line, [&] { add_cable(node, port); });
    }
    note_missing_nics();
    return std::move(cluster_);
  }

 private:
  struct Place {
    int host = kNone;
    int switch_index = kNone;
  };

  void add_switches() {
    std::map<std::string, int> namesakes;
    for (const Node& node : nodes_) {
      if (!places_.emplace(node.id, Place{}).second) {
        throw_invalid("line {}: {} is described twice", node.line, printable(node.id));
      }
      if (node.is_switch) ++namesakes[switch_name(node)];
    }
    for (const Node& node : nodes_) {
      if (!node.is_switch) continue;
      const std::string name = switch_name(node);
      const bool is_telling = !name.empty() && namesakes[name] == 1;
      places_[node.id].switch_index = cluster_.add_switch(is_telling ? name : node.id, node.line);
    }
  }

  /// Sorted by name, which also puts each host's adapters in the order of its rails.
  void add_hosts() {
    const auto is_adapter = [](const Node& node) {
      return !node.is_switch && node.description.find("Aggregation Node") == std::string::npos;
    };
    std::ranges::stable_sort(nodes_, is_naturally_before, &Node::description);
    const bool has_names = std::ranges::any_of(
        nodes_, [&](const Node& node) { return is_adapter(node) && !host_name(node).empty(); });
    int nameless = 0;
    for (const Node& node : nodes_) {
      if (!is_adapter(node)) continue;
      const std::string name = host_name(node);
      nameless += name.empty() ? 1 : 0;
      int& host = places_[node.id].host = cluster_.find_host(name);
      if (host != kNone) continue;
      host = on_line(node.line, [&] {
        return cluster_.add_host(
            {name.empty() ? node.id : name, node.line, name.empty() && has_names ? 0 : 1});
      });
    }
    if (nameless == 0) return;
    cluster_.assume(fmt::format("{} adapters name no host; each is a host called by its GUID{}.",
                                nameless, has_names ? ", and has no rank" : ""));
  }

  /// Each cable is listed at both its ends.
  void add_cable(const Node& node, const Port& port) {
    const auto found = places_.find(port.peer);
    if (found == places_.end()) {
      throw_invalid("the port leads to {}, which is not described; is the output complete?",
                    printable(port.peer));
    }
    const Place here = places_[node.id];
    const Place there = found->second;
    Wire wire = wire_;
    wire.line_rate = port.rate;
    if (here.host != kNone && here.host != there.host) {
      cluster_.add_nic(here.host, {wire, there.switch_index, there.host});
    } else if (there.switch_index > here.switch_index && here.switch_index != kNone) {
      cluster_.add_link({here.switch_index, there.switch_index, wire});
    }
  }

  void note_missing_nics() {
    std::map<std::size_t, std::vector<std::string>> by_count;
    for (const int host : cluster_.hosts_with_ranks()) {
      by_count[cluster_.hosts[host].nics.size()].push_back(cluster_.hosts[host].name);
    }
    if (by_count.empty()) return;
    const std::size_t usual = std::ranges::max_element(by_count, {}, [](const auto& entry) {
                                return entry.second.size();
                              })->first;
    for (const auto& [count, names] : by_count) {
      if (count >= usual) continue;
      cluster_.assume(
          fmt::format("Most hosts have {} ports, but these have {} (--order leaves hosts out): {}.",
                      usual, count, shortened(fold_names(names), 300)));
    }
  }

  std::vector<Node> nodes_;
  Wire wire_;
  Cluster cluster_;
  std::map<std::string, Place> places_;
};

}  // namespace

Cluster read_ibnetdiscover(std::string_view text, Wire wire) {
  return Builder(read_nodes(text), wire).build();
}

}  // namespace ringway::fabric

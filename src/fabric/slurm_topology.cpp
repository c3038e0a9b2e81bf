// Reads Slurm's topology.conf, or the output of `scontrol show topology`.
#include <map>
#include <utility>

#include "base/host_list.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "fabric/readers.hpp"

namespace ringway::fabric {
namespace {

enum class SlurmKey { name, nodes, switches, unused };

struct SlurmEntry {
  int line = 0;
  std::string name{};
  bool is_block = false;
  std::vector<std::string> nodes{};
  std::vector<std::string> children{};
};

SlurmEntry read_entry(std::string_view text, int line) {
  // clang-format off
  static constexpr auto kKeys = std::to_array<Named<SlurmKey>>({
      {"SwitchName", SlurmKey::name}, {"BlockName", SlurmKey::name}, {"Nodes", SlurmKey::nodes},
      {"Switches", SlurmKey::switches}, {"LinkSpeed", SlurmKey::unused}, {"Level", SlurmKey::unused},
      {"BlockSizes", SlurmKey::unused}, {"BlockSize", SlurmKey::unused}, {"BlockIndex", SlurmKey::unused},
      {"AggregatedBlock", SlurmKey::unused}});
  // clang-format on
  SlurmEntry entry{line};
  // A value runs up to the word before the next '='.
  const auto key_start = [&](std::size_t equals) {
    const std::string_view before = text.substr(0, equals);
    return before.find_last_of(" \t", before.find_last_not_of(" \t")) + 1;
  };
  if (text.find('=') == std::string_view::npos || key_start(text.find('=')) > 0) {
    throw_invalid("'{}' is not of the form Key=value", printable(text));
  }
  while (!text.empty()) {
    const std::size_t equals = text.find('=');
    const std::size_t next = text.find('=', equals + 1);
    const std::size_t end = next == std::string_view::npos ? text.size() : key_start(next);
    if (end <= equals) throw_invalid("'{}' has an extra '='", printable(text));
    const std::string_view word = trimmed(text.substr(0, equals));
    std::string value(trimmed(text.substr(equals + 1, end - equals - 1)));
    std::erase(value, '"');
    text.remove_prefix(end);
    const auto key = parse_name<SlurmKey>("the key", printable(word), kKeys);
    if (key == SlurmKey::nodes && value != "(null)") entry.nodes = expand_names(value);
    if (key == SlurmKey::switches) entry.children = expand_names(value);
    if (key != SlurmKey::name) continue;
    entry.name = value;
    entry.is_block = same_word(word, "BlockName");
  }
  if (entry.name.empty() && !(entry.nodes.empty() && entry.children.empty())) {
    throw_invalid("the line lists nodes or switches, but has no SwitchName or BlockName");
  }
  // For an upper switch scontrol also lists all the nodes below.
  if (!entry.children.empty()) entry.nodes.clear();
  return entry;
}

std::vector<SlurmEntry> read_entries(std::string_view text) {
  std::vector<SlurmEntry> entries;
  std::string joined;
  std::size_t names = 0;
  int number = 0;
  for (const std::string_view raw : lines_of(text)) {
    ++number;
    joined += trimmed(raw.substr(0, raw.find('#')));
    if (joined.ends_with('\\')) {
      joined.pop_back();
      continue;
    }
    const std::string line = std::exchange(joined, {});
    // Before the first entry there may be a title, or the command that printed it all.
    if (line.empty() || (entries.empty() && line.find('=') == std::string::npos &&
                         !lower_case(line).starts_with("include"))) {
      continue;
    }
    SlurmEntry entry = on_line(number, [&] { return read_entry(line, number); });
    names += entry.nodes.size() + entry.children.size();
    if (names > kMaxLinks)
      throw_invalid("line {}: the cluster has more than {} links", number, kMaxLinks);
    if (!entry.name.empty()) entries.push_back(std::move(entry));
  }
  return entries;
}

class SlurmBuilder {
 public:
  SlurmBuilder(std::vector<SlurmEntry> entries, const ClusterOptions& options, Wire wire)
      : entries_(std::move(entries)), options_(options), wire_(wire) {}

  Cluster build() && {
    SlurmEntry above_blocks{.line = 1, .name = "(between blocks)"};
    for (const SlurmEntry& entry : entries_) {
      if (entry.is_block) above_blocks.children.push_back(entry.name);
    }
    if (!above_blocks.children.empty()) {
      entries_.push_back(std::move(above_blocks));
      cluster_.assume(
          "Each Slurm block is treated as one switch, and one more switch connects the blocks.");
    }
    for (const SlurmEntry& entry : entries_) on_line(entry.line, [&] { add_switch(entry); });
    below_.resize(entries_.size());
    parents_.resize(entries_.size());
    for (const SlurmEntry& entry : entries_) {
      for (const std::string& child : entry.children) ++parents_[index_of(child, entry)];
    }
    for (int index = 0; index < std::ssize(entries_); ++index) link_children(index, 0);
    if (!options_.uplink_rate && !options_.oversubscription && !cluster_.links.empty()) {
      cluster_.assume("--uplink and --oversubscription not set; using 1:1 (non-blocking).");
    }
    return std::move(cluster_);
  }

 private:
  static constexpr int kMaxLevels = 64;

  void add_switch(const SlurmEntry& entry) {
    if (!indices_.emplace(entry.name, cluster_.switches.size()).second) {
      throw_invalid("the switch {} is already defined on line {}", printable(entry.name),
                    entries_[indices_[entry.name]].line);
    }
    const int index = cluster_.add_switch(entry.name, entry.line);
    for (const std::string& name : entry.nodes) {
      int host = cluster_.find_host(name);
      if (host == kNone) host = cluster_.add_host({name, entry.line});
      for (int nic = 0; nic < options_.nics; ++nic) cluster_.add_nic(host, {wire_, index});
    }
  }

  [[nodiscard]] int index_of(const std::string& child, const SlurmEntry& parent) const {
    const auto found = indices_.find(child);
    if (found != indices_.end()) return found->second;
    throw_invalid("line {}: no line describes the switch {}", parent.line, printable(child));
  }

  /// Links a switch to its children, and returns the total line rate of its links downward.
  double link_children(int index, int depth) {
    if (const std::optional<double> known = below_[index]) return *known;
    const SlurmEntry& entry = entries_[index];
    if (depth > kMaxLevels) {
      throw_invalid("line {}: the switch {} is part of a cycle, or is more than {} levels deep",
                    entry.line, printable(entry.name), kMaxLevels);
    }
    double total = wire_.line_rate.bytes_per_second() * options_.nics *
                   static_cast<double>(entry.nodes.size());
    for (const std::string& name : entry.children) {
      const int child = index_of(name, entry);
      const double below = link_children(child, depth + 1);
      if (below == 0) continue;
      // Oversubscription applies only once, to the uplinks of the leaves.
      const bool is_leaf = entries_[child].children.empty();
      Wire uplink = wire_;
      uplink.line_rate = options_.uplink_rate.value_or(Rate::of_bytes(
          below / parents_[child] / (is_leaf ? options_.oversubscription.value_or(1) : 1)));
      cluster_.add_link({child, index, uplink});
      total += uplink.line_rate.bytes_per_second();
    }
    below_[index] = total;
    return total;
  }

  std::vector<SlurmEntry> entries_;
  const ClusterOptions& options_;
  Wire wire_;
  Cluster cluster_;
  std::map<std::string, int> indices_;
  std::vector<std::optional<double>> below_;
  std::vector<int> parents_;
};

}  // namespace

Cluster read_slurm_topology(std::string_view text, const ClusterOptions& options, Wire wire) {
  std::vector<SlurmEntry> entries = read_entries(text);
  if (!options.nic_rate) {
    throw_invalid(
        "topology.conf has no link speeds; give the NICs of a host with --network, such as "
        "--network 8x400Gbit/s");
  }
  wire.line_rate = *options.nic_rate;
  return SlurmBuilder(std::move(entries), options, wire).build();
}

}  // namespace ringway::fabric

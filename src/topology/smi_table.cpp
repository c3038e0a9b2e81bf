// Reads the table of `nvidia-smi topo -m`. The table gives only the distance between each two
// devices, so the reader builds the simplest PCI tree that has these distances.
#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <utility>

#include "base/errors.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "topology/readers.hpp"

namespace ringway::topology {
namespace {

using Words = std::vector<std::string>;

enum class Distance { self, one_switch, switches, one_cpu, cpus, nvlink };

struct SmiCell {
  Distance distance = Distance::self;
  int links = 0;
  bool operator==(const SmiCell&) const = default;
};

struct SmiTable {
  Words names;  // The GPUs come first.
  int gpus = 0;
  std::vector<std::vector<SmiCell>> cells;
  Words affinities;  // These are the CPU affinities of the GPUs.
  std::map<std::string, std::string> nic_names;
};

/// Returns the number in a word such as "GPU3", if the word starts with `prefix`.
std::optional<int> numbered(std::string_view word, std::string_view prefix) {
  if (word.size() <= prefix.size() || word.size() > prefix.size() + 4 ||
      !same_word(word.substr(0, prefix.size()), prefix) ||
      word.find_first_not_of("0123456789", prefix.size()) != std::string_view::npos) {
    return std::nullopt;
  }
  return std::stoi(std::string(word.substr(prefix.size())));
}

/// Splits a line into words. The table may be quoted, or reformatted for a web page or a
/// spreadsheet.
Words words_of(std::string_view line) { return split(without_colours(line), " \t\r|;,>\"`\u00a0"); }

std::optional<SmiCell> parse_cell(std::string_view word) {
  static constexpr auto kWords = std::to_array<Named<Distance>>({{"X", Distance::self},
                                                                 {"PIX", Distance::one_switch},
                                                                 {"PXB", Distance::switches},
                                                                 {"PHB", Distance::one_cpu},
                                                                 {"NODE", Distance::one_cpu},
                                                                 {"SYS", Distance::cpus},
                                                                 {"SOC", Distance::cpus}});
  if (const auto links = numbered(word, "NV")) return SmiCell{Distance::nvlink, *links};
  for (const auto& [name, distance] : kWords) {
    if (same_word(name, word)) return SmiCell{distance};
  }
  return std::nullopt;
}

/// Returns the device names in a header line, or nothing if the line is not a header.
Words header_names(const Words& words) {
  const auto first = std::ranges::find_if(
      words, [](const std::string& word) { return numbered(word, "GPU") == 0; });
  const auto last = std::find_if(first, words.end(), [](const std::string& word) {
    return same_word(word, "CPU") || same_word(word, "NUMA");
  });
  const bool goes_on = first != last && first + 1 != last &&
                       (numbered(first[1], "GPU") || numbered(first[1], "NIC") ||
                        first[1].find('_') != std::string::npos);
  return goes_on || (first + 1 == last && last != words.end()) ? Words(first, last) : Words{};
}

void read_row(const Words& words, std::size_t line, SmiTable& table) {
  const auto own = std::ranges::find_if(
      table.names, [&](const std::string& name) { return same_word(name, words[0]); });
  if (own == table.names.end()) return;
  const auto row = static_cast<std::size_t>(own - table.names.begin());
  if (!table.cells[row].empty())
    throw_invalid("line {}: {} has a second row; the file must describe only one machine", line,
                  *own);
  for (std::size_t column = 0; column < table.names.size(); ++column) {
    const std::string word = column + 1 < words.size() ? printable(words[column + 1]) : "nothing";
    const std::optional<SmiCell> cell = parse_cell(word);
    if (!cell || (cell->distance == Distance::self) != (column == row)) {
      throw_invalid("line {}: {} has '{}' under {}, but {} is expected", line, *own, word,
                    table.names[column], column == row ? "X" : "NV#, PIX, PXB, PHB, NODE or SYS");
    }
    const std::vector<SmiCell>& mirror = table.cells[column];
    if (column != row && !mirror.empty() && mirror[row] != cell) {
      throw_invalid("line {}: {} has {} under {}, but the row of {} has a different value", line,
                    *own, word, table.names[column], table.names[column]);
    }
    table.cells[row].push_back(*cell);
  }
  if (words.size() > table.names.size() + 1) table.affinities[row] = words[table.names.size() + 1];
}

SmiTable read_table(std::string_view text) {
  SmiTable table;
  for (std::size_t line = 1; !text.empty(); ++line) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    const Words words = words_of(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
    if (words.size() < 2) continue;
    if (table.names.empty()) {
      table.names = header_names(words);
      if (table.names.size() > kMaxGpus + kMaxPorts)
        throw_invalid("line {}: the header names more than {} devices", line, kMaxGpus + kMaxPorts);
      for (std::string& name : table.names) name = printable(name);
      table.cells.resize(table.names.size());
      table.affinities.resize(table.names.size());
    } else if (words[0].ends_with(':')) {
      table.nic_names[words[0].substr(0, words[0].size() - 1)] = printable(words[1]);
    } else if (header_names(words).empty() || parse_cell(words[1])) {
      read_row(words, line, table);
    }
  }
  if (table.names.empty()) {
    throw_invalid(
        "unknown file format; expected XML from NCCL, RCCL or hwloc, or the output of `nvidia-smi "
        "topo -m`");
  }
  for (std::size_t row = 0; row < table.names.size(); ++row) {
    if (table.cells[row].empty())
      throw_invalid("the header names {}, but the table has no row for that device",
                    table.names[row]);
    if (std::cmp_equal(table.gpus, row) && numbered(table.names[row], "GPU")) ++table.gpus;
  }
  return table;
}

class TreeBuilder {
 public:
  using Members = std::vector<int>;

  explicit TreeBuilder(const SmiTable& table) : table_(table) {}

  Inventory build() && {
    Members all(table_.names.size());
    std::iota(all.begin(), all.end(), 0);
    look_for_nvswitch();
    for (const Members& members : groups(all, Distance::one_cpu)) {
      Cpu cpu{.numa = static_cast<int>(inventory_.cpus.size()),
              .processor = {Processor::Vendor::intel, 6, 143}};
      for (const Members& near : groups(members, Distance::switches))
        cpu.devices.push_back(subtree(near));
      inventory_.cpus.push_back(std::move(cpu));
    }
    note(inventory_.assumptions,
         "The PCIe tree is a guess: the simplest tree that matches the table.");
    note(inventory_.assumptions, "CPU model not given in the table; using Intel Sapphire Rapids.");
    return std::move(inventory_);
  }

 private:
  static BusId bus_of(int member) { return static_cast<BusId>(member + 1) << 12U; }

  [[nodiscard]] bool are_within(int left, int right, Distance limit) const {
    const Distance distance = table_.cells[left][right].distance;
    if (distance != Distance::nvlink) return distance <= limit;
    // For GPUs with NVLink, the table does not show the PCIe distance.
    return limit == Distance::one_cpu && table_.affinities[left] == table_.affinities[right];
  }

  /// Returns the connected components, where two devices are connected if they are within `limit`.
  [[nodiscard]] std::vector<Members> groups(Members rest, Distance limit) const {
    std::vector<Members> found;
    while (!rest.empty()) {
      Members group{rest.front()};
      rest.erase(rest.begin());
      for (std::size_t next = 0; next < group.size(); ++next) {
        const auto far = [&](int other) { return !are_within(group[next], other, limit); };
        const auto near = std::ranges::stable_partition(rest, far).begin();
        group.insert(group.end(), near, rest.end());
        rest.erase(near, rest.end());
      }
      std::ranges::sort(group);
      found.push_back(std::move(group));
    }
    return found;
  }

  PciDevice subtree(const Members& members) {
    if (members.size() == 1) return leaf(members.front());
    PciDevice top = new_switch();
    for (const Members& closest : groups(members, Distance::one_switch)) {
      PciDevice& parent =
          closest.size() == members.size() ? top : top.children.emplace_back(new_switch());
      for (const int member : closest) parent.children.push_back(leaf(member));
    }
    return top;
  }

  PciDevice new_switch() {
    return {.kind = PciDevice::Kind::bridge, .bus = bus_of(next_switch_++)};
  }

  [[nodiscard]] PciDevice leaf(int member) const {
    const std::string& name = table_.names[member];
    if (member >= table_.gpus) {
      const auto known = table_.nic_names.find(name);
      const Port port{.name = known == table_.nic_names.end() ? name : known->second,
                      .dev = member - table_.gpus,
                      .number = 1,
                      .gdr = true};
      return {.kind = PciDevice::Kind::nic, .bus = bus_of(member), .ports = {port}};
    }
    Gpu gpu{.dev = numbered(name, "GPU").value_or(member)};
    for (int peer = 0; peer < table_.gpus && !has_nvswitch_; ++peer) {
      const int links = table_.cells[member][peer].links;
      if (links > 0) gpu.links.push_back({GpuLink::To::gpu, bus_of(peer), links});
    }
    if (has_nvswitch_ && widest(member) > 0)
      gpu.links.push_back({GpuLink::To::nvswitch, 0, widest(member)});
    return {.kind = PciDevice::Kind::gpu, .bus = bus_of(member), .gpu = gpu};
  }

  [[nodiscard]] int widest(int gpu) const {
    return std::ranges::max(table_.cells[gpu], {}, &SmiCell::links).links;
  }

  /// The table shows all of a GPU's links for each peer behind an NVSwitch. So a row that sums to
  /// more links than any GPU has reveals a switch.
  void look_for_nvswitch() {
    constexpr int kMaxLinksPerGpu = 18;
    for (int gpu = 0; gpu < table_.gpus; ++gpu) {
      int links = 0;
      for (const SmiCell& cell : table_.cells[gpu]) links += cell.links;
      has_nvswitch_ = has_nvswitch_ || links > kMaxLinksPerGpu;
    }
  }

  const SmiTable& table_;
  Inventory inventory_{.source = Inventory::Source::other};
  int next_switch_ = static_cast<int>(table_.names.size());
  bool has_nvswitch_ = false;
};

}  // namespace

Inventory read_smi_table(std::string_view text) {
  const SmiTable table = read_table(text);
  return TreeBuilder(table).build();
}

}  // namespace ringway::topology

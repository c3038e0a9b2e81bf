// From the top tier down, each takes the finest of a few groupings that fits.
#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "base/host_list.hpp"
#include "report/page/load_map.hpp"

namespace ringway::page {
namespace {

using fabric::kNone;

constexpr std::size_t kMostLinesInATier = 32;

/// What keeps parts apart, besides their noun, role and binding links.
struct Grouping {
  bool all = false;
  bool those_in_use = false;
  bool by_load = false;
  bool by_parents = false;
};
constexpr auto kGroupings = std::to_array<Grouping>({{.all = true},
                                                     {.those_in_use = true, .by_parents = true},
                                                     {.by_load = true, .by_parents = true},
                                                     {.those_in_use = true},
                                                     {.by_parents = true},
                                                     {.by_load = true},
                                                     {}});

/// Of a part's links down, or of the others.
struct Side {
  bool binds = false;
  int load_step = 0;
};

class Folding {
 public:
  explicit Folding(const LoadMap& map)
      : map_(map),
        neighbours_(map.parts.size()),
        sides_(map.parts.size()),
        group_of_(map.parts.size(), kNone) {
    for (const LoadMap::Bundle& bundle : map.bundles) {
      for (const auto& [near, far] :
           {std::pair{bundle.from, bundle.to}, {bundle.to, bundle.from}}) {
        const bool is_down = map.parts[far].tier < map.parts[near].tier;
        Side& side = sides_[near].at(is_down ? 0 : 1);
        side = {side.binds || bundle.binding > 0, std::max(side.load_step, step_of(bundle.load))};
        if (!is_down) neighbours_[near].push_back(far);
      }
    }
  }

  LoadMap fold() && {
    std::map<int, std::vector<int>, std::greater<>> tiers;
    for (int part = 0; part < std::ssize(map_.parts); ++part)
      tiers[map_.parts[part].tier].push_back(part);
    for (auto& [tier, parts] : tiers) {
      std::ranges::sort(parts, is_naturally_before,
                        [&](int part) { return std::string_view(map_.parts[part].names.front()); });
      Groups groups;
      for (const Grouping grouping : kGroupings) {
        groups = group(parts, grouping);
        if (groups.size() <= kMostInATier && count_lines(groups) <= kMostLinesInATier) break;
      }
      std::ranges::stable_sort(groups, {},
                               [&](const std::vector<int>& members) { return place_of(members); });
      for (const std::vector<int>& members : groups) add_part(members);
    }
    add_bundles();
    return std::move(folded_);
  }

 private:
  using Groups = std::vector<std::vector<int>>;

  /// The folded parts above that it has links to.
  [[nodiscard]] std::set<int> parents_of(int part) const {
    std::set<int> parents;
    for (const int neighbour : neighbours_[part]) {
      if (map_.parts[neighbour].tier > map_.parts[part].tier) parents.insert(group_of_[neighbour]);
    }
    return parents;
  }

  [[nodiscard]] Groups group(const std::vector<int>& parts, Grouping grouping) const {
    std::map<std::tuple<std::string_view, std::array<int, 7>, std::set<int>>, std::size_t> indices;
    Groups groups;
    for (const int index : parts) {
      const LoadMap::Part& part = map_.parts[index];
      const auto [down, up] = sides_[index];
      const bool is_in_use = down.load_step + up.load_step > 0;
      const std::array<int, 7> traits{
          static_cast<int>(part.role),
          static_cast<int>(down.binds || part.binds_inside),
          static_cast<int>(up.binds),
          static_cast<int>(is_in_use),
          grouping.by_load ? down.load_step : 0,
          grouping.by_load ? up.load_step : 0,
          grouping.all || (grouping.those_in_use && is_in_use) ? index : kNone};
      const auto [entry, is_new] = indices.try_emplace(
          {part.noun, traits, grouping.by_parents ? parents_of(index) : std::set<int>{}},
          groups.size());
      if (is_new) groups.emplace_back();
      groups[entry->second].push_back(index);
    }
    return groups;
  }

  /// Those up from the groups, and those among them.
  std::size_t count_lines(const Groups& groups) {
    for (int index = static_cast<int>(folded_.parts.size());
         const std::vector<int>& members : groups) {
      for (const int part : members) group_of_[part] = index;
      ++index;
    }
    std::set<std::pair<int, int>> lines;
    for (const std::vector<int>& members : groups) {
      for (const int part : members) {
        for (const int neighbour : neighbours_[part])
          lines.insert(std::minmax(group_of_[part], group_of_[neighbour]));
      }
    }
    return lines.size();
  }

  /// Under the middle of its parents, where the fewest lines cross.
  [[nodiscard]] double place_of(const std::vector<int>& members) const {
    std::set<int> parents;
    for (const int part : members) parents.merge(parents_of(part));
    return parents.empty() ? 0 : (*parents.begin() + *parents.rbegin()) / 2.0;
  }

  void add_part(const std::vector<int>& members) {
    LoadMap::Part joined = map_.parts[members.front()];
    joined.names.clear();
    for (const int member : members) {
      const std::vector<std::string>& names = map_.parts[member].names;
      joined.names.insert(joined.names.end(), names.begin(), names.end());
      group_of_[member] = static_cast<int>(folded_.parts.size());
    }
    std::ranges::sort(joined.names, is_naturally_before);
    folded_.parts.push_back(std::move(joined));
  }

  void add_bundles() {
    std::map<std::pair<int, int>, LoadMap::Bundle> bundles;
    for (const LoadMap::Bundle& each : map_.bundles) {
      const int from = group_of_[each.from];
      const int to = group_of_[each.to];
      LoadMap::Bundle& all =
          bundles.try_emplace({from, to}, LoadMap::Bundle{from, to, 0}).first->second;
      all.cables += each.cables;
      all.capacity += each.capacity;
      all.own_bytes += each.own_bytes;
      all.other_bytes += each.other_bytes;
      all.load = std::max(all.load, each.load);
      all.binding += each.binding;
    }
    for (const auto& [ends, bundle] : bundles) folded_.bundles.push_back(bundle);
  }

  const LoadMap& map_;
  std::vector<std::vector<int>> neighbours_;  // In the same tier or above.
  std::vector<std::array<Side, 2>> sides_;
  std::vector<int> group_of_;
  LoadMap folded_;
};

}  // namespace

LoadMap fold(const LoadMap& map) { return Folding(map).fold(); }

}  // namespace ringway::page

// Folds a load map by merging similar parts. From the top down, each tier takes the finest grouping
// that fits in one row. If the lines to the tier above would be too many to follow, that tier is
// folded further first.
#include <algorithm>
#include <array>
#include <climits>
#include <map>
#include <set>
#include <tuple>

#include "base/host_list.hpp"
#include "report/svg/load_map.hpp"

namespace ringway::report::svg {
namespace {

// Widths are counted in characters.
constexpr std::size_t kCharactersPerTier = 144;
// A box needs this much room for its names and margins.
constexpr std::size_t kMinBoxCharacters = 12;
constexpr std::size_t kMaxBoxCharacters = 18;
constexpr std::size_t kMaxArcs = 4;

/// Parts with a different noun, role or bottleneck state are never merged. A grouping says which
/// other parts stay apart. `kGroupings` lists the groupings from the finest to the coarsest.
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

/// A side summarises either the links that lead down from a part, or all its other links.
struct Side {
  bool has_bottleneck = false;
  int load_step = 0;
  auto operator<=>(const Side&) const = default;
};

/// Parts with equal traits are merged.
struct Traits {
  std::string_view noun;
  LoadMap::Role role;
  bool has_bottleneck_inside;
  bool is_in_use;
  Side down, up;
  int itself;
  std::set<int> parents;
  auto operator<=>(const Traits&) const = default;
};

struct Tier {
  std::vector<int> parts;
  std::size_t grouping = 0;
  std::vector<std::vector<int>> groups;

  /// Returns false if the tier already has the coarsest grouping.
  bool coarsen() {
    if (grouping + 1 == kGroupings.size()) return false;
    ++grouping;
    return true;
  }
};

class Folding {
 public:
  explicit Folding(const LoadMap& map)
      : map_(map), links_(map.parts.size()), group_of_(map.parts.size()) {
    for (const LoadMap::Bundle& bundle : map.bundles) {
      note(bundle, bundle.from, bundle.to);
      note(bundle, bundle.to, bundle.from);
    }
    std::map<int, std::vector<int>, std::greater<>> by_tier;
    for (int index = 0; const LoadMap::Part& part : map.parts)
      by_tier[part.tier].push_back(index++);
    for (auto& [height, parts] : by_tier) {
      // This orders both "h9" and "h10", and hexadecimal bus ids.
      std::ranges::sort(parts, {}, [&](int part) {
        const std::string_view name = map.parts[part].names.front();
        return std::tuple(name.size(), name, part);
      });
      tiers_.emplace_back().parts = std::move(parts);
    }
  }

  LoadMap fold() && {
    for (std::size_t index = 0; index < tiers_.size();) {
      Tier& tier = tiers_[index];
      group(tier);
      if (!fits(tier) && tier.coarsen()) continue;
      if (index > 0 && is_tangled(tier, tiers_[index - 1])) {
        if (tiers_[index - 1].coarsen()) {
          tiers_[index--].grouping = 0;
          continue;
        }
        if (tier.coarsen()) continue;
      }
      ++index;
    }
    return joined();
  }

 private:
  struct Links {
    Side down, up;
    std::vector<int> above, beside;  // These are the neighbouring parts.
  };

  void note(const LoadMap::Bundle& bundle, int near, int far) {
    Links& links = links_[near];
    const int rise = map_.parts[far].tier - map_.parts[near].tier;
    Side& side = rise < 0 ? links.down : links.up;
    side = {side.has_bottleneck || bundle.bottlenecks > 0,
            std::max(side.load_step, step_of(bundle.load))};
    if (rise >= 0) (rise > 0 ? links.above : links.beside).push_back(far);
  }

  /// Returns the groups in higher tiers to which any of the parts has a link.
  [[nodiscard]] std::set<int> parents_of(const std::vector<int>& parts) const {
    std::set<int> parents;
    for (const int part : parts) {
      for (const int parent : links_[part].above) parents.insert(group_of_[parent]);
    }
    return parents;
  }

  [[nodiscard]] Traits traits_of(int index, Grouping grouping) const {
    const LoadMap::Part& part = map_.parts[index];
    const Links& links = links_[index];
    const bool is_in_use = links.down.load_step + links.up.load_step > 0;
    const auto seen = [&](Side side) {
      return grouping.by_load ? side : Side{side.has_bottleneck};
    };
    return {part.noun,
            part.role,
            part.has_bottleneck_inside,
            is_in_use,
            seen(links.down),
            seen(links.up),
            grouping.all || (grouping.those_in_use && is_in_use) ? index : fabric::kNone,
            grouping.by_parents ? parents_of({index}) : std::set<int>{}};
  }

  /// Each group lies under the middle of its parents, where the fewest lines cross.
  void group(Tier& tier) {
    std::map<Traits, std::size_t> indices;
    std::vector<std::vector<int>> groups;
    for (const int part : tier.parts) {
      const auto [entry, is_new] =
          indices.try_emplace(traits_of(part, kGroupings.at(tier.grouping)), groups.size());
      if (is_new) groups.emplace_back();
      groups[entry->second].push_back(part);
    }
    std::multimap<int, std::vector<int>> by_place;
    for (std::vector<int>& members : groups) {
      const std::set<int> parents = parents_of(members);
      by_place.emplace(parents.empty() ? INT_MAX : *parents.begin() + *parents.rbegin(),
                       std::move(members));
    }
    tier.groups.clear();
    for (auto& [place, members] : by_place) {
      for (const int part : members) group_of_[part] = static_cast<int>(tier.groups.size());
      tier.groups.push_back(std::move(members));
    }
  }

  [[nodiscard]] bool fits(const Tier& tier) const {
    const std::size_t room = kCharactersPerTier / tier.groups.size();
    if (room < kMinBoxCharacters) return false;
    std::set<std::pair<int, int>> arcs;
    for (const int part : tier.parts) {
      for (const int other : links_[part].beside)
        arcs.insert(std::minmax(group_of_[part], group_of_[other]));
    }
    const auto has_room = [&](const std::vector<int>& members) {
      return room >= kMaxBoxCharacters || room >= fold_names(names_of(members)).size() + 2;
    };
    return arcs.size() <= kMaxArcs && std::ranges::all_of(tier.groups, has_room);
  }

  /// A tree has one line less than it has boxes. A reader can follow only a few lines more.
  [[nodiscard]] bool is_tangled(const Tier& tier, const Tier& above) const {
    std::size_t lines = 0;
    for (const std::vector<int>& members : tier.groups) lines += parents_of(members).size();
    return lines > tier.groups.size() + above.groups.size() + 1;
  }

  [[nodiscard]] std::vector<std::string> names_of(const std::vector<int>& members) const {
    std::vector<std::string> names;
    for (const int member : members)
      std::ranges::copy(map_.parts[member].names, std::back_inserter(names));
    std::ranges::sort(names, is_naturally_before);
    return names;
  }

  [[nodiscard]] LoadMap joined() const {
    LoadMap folded;
    std::vector<int> index_of(map_.parts.size());
    for (const Tier& tier : tiers_) {
      for (const std::vector<int>& members : tier.groups) {
        for (const int member : members) index_of[member] = static_cast<int>(folded.parts.size());
        folded.parts.emplace_back(map_.parts[members.front()]).names = names_of(members);
      }
    }
    std::map<std::pair<int, int>, LoadMap::Bundle> bundles;
    for (const LoadMap::Bundle& each : map_.bundles) {
      const int from = index_of[each.from];
      const int to = index_of[each.to];
      LoadMap::Bundle& all =
          bundles.try_emplace({from, to}, LoadMap::Bundle{from, to, 0}).first->second;
      all.cables += each.cables;
      all.capacity += each.capacity;
      all.own_bytes += each.own_bytes;
      all.other_bytes += each.other_bytes;
      all.load = std::max(all.load, each.load);
      all.bottlenecks += each.bottlenecks;
    }
    for (const auto& [ends, bundle] : bundles) folded.bundles.push_back(bundle);
    return folded;
  }

  const LoadMap& map_;
  std::vector<Links> links_;
  std::vector<int> group_of_;  // Groups are numbered within their tier.
  std::vector<Tier> tiers_;    // The top tier comes first.
};

}  // namespace

LoadMap fold(const LoadMap& map) { return Folding(map).fold(); }

}  // namespace ringway::report::svg

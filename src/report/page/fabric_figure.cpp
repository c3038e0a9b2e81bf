#include "report/page/fabric_figure.hpp"

#include <algorithm>
#include <array>

#include "report/outcome.hpp"
#include "report/page/blocks.hpp"
#include "report/page/map_drawing.hpp"
#include "report/page/plot.hpp"

namespace ringway::report::page {
namespace {

using simulate::Network;

Markup legend(const LoadMap& map, bool has_cut) {
  static constexpr std::array<const char*, kLoadSteps + 1> kSteps{"idle",   "load to 25%", "to 50%",
                                                                  "to 75%", "to 90%",      "above"};
  Markup keys;
  for (int step = 0; step <= kLoadSteps; ++step)
    keys += legend_key(fmt::format("load{}", step), kSteps.at(step));
  if (has_cut) keys += legend_key("cut", "binding cut");
  const auto has = [&](LoadMap::Role role) {
    return std::ranges::count(map.parts, role, &LoadMap::Part::role) > 0;
  };
  if (std::ranges::any_of(map.parts, &LoadMap::Part::binds_inside))
    keys += legend_key("inside", "binds inside");
  if (has(LoadMap::Role::in_job)) keys += legend_key("in-job", "in this job");
  if (has(LoadMap::Role::other_traffic)) keys += legend_key("other-traffic", "other traffic");
  return markup(R"(<ul class="legend">{}</ul>)", keys);
}

void add_rows(Rows& rows, LoadMap map) {
  std::ranges::stable_sort(map.bundles, std::greater{}, [](const LoadMap::Bundle& bundle) {
    return std::pair(bundle.bottlenecks > 0, bundle.load);
  });
  const auto amount = [](double bytes) { return bytes > 0 ? format_amount(bytes) : "-"; };
  for (const LoadMap::Bundle& bundle : map.bundles) {
    if (bundle.load == 0) continue;
    rows.push_back({name_of(map, bundle), std::to_string(bundle.cables),
                    format_value(bundle.capacity / 1e9, Unit::gigabytes_a_second),
                    amount(bundle.own_bytes), amount(bundle.other_bytes), percent(bundle.load),
                    describe_binding(bundle)});
  }
}

/// The one with the first link that binds, or else with the busiest. Where ranks only share memory,
/// there is nothing to see unless that binds or is all that they use.
int host_to_open(const Network& network, const simulate::Outcome& outcome, bool uses_fabric) {
  for (std::size_t index = 0; index < outcome.loads.size(); ++index) {
    const simulate::LinkLoad& load = outcome.loads[index];
    if (network.kind(load.link) != Network::Kind::in_host || load.own_bytes == 0) continue;
    if (network.intra_host_of(load.link) != nullptr || binds(outcome, index) || !uses_fabric)
      return network.host_of(load.link);
  }
  return fabric::kNone;
}

}  // namespace

Markup draw_fabric(const Network& network, const plan::Job& job, const simulate::Outcome& outcome) {
  if (outcome.bottlenecks == 0) return {};
  const bool uses_fabric = job.order.size() > 1;
  Markup figures;
  Rows rows{{"Links", "count", "GB/s in all", "this job", "others", "highest load", ""}};
  const auto add = [&](const std::string& caption, const LoadMap& map) {
    figures +=
        markup(R"(<figure><figcaption>{}</figcaption><div class="scrolls">{}</div></figure>)",
               caption, draw_map(map, caption));
    add_rows(rows, map);
  };
  const LoadMap between = uses_fabric ? fold(map_fabric(network, job, outcome)) : LoadMap{};
  if (uses_fabric) add("Between hosts", between);
  if (const int host = host_to_open(network, outcome, uses_fabric); host != fabric::kNone) {
    add(fmt::format("Inside {}{}", network.cluster().hosts[host].name,
                    uses_fabric ? ", the busiest host" : ""),
        fold(map_host(network, outcome, host)));
  }
  return markup(
      R"(<div class="maps">{}</div>{}<p class="aside">Each direction has a line, with the )"
      "load of its busiest link over the whole time. A stack of boxes stands for several, and a "
      "loop for the links among them.</p>{}",
      figures, legend(between, binds(outcome, 0)),
      folded("The lines as a table", table_of(rows, "<>>>>><")));
}

}  // namespace ringway::report::page

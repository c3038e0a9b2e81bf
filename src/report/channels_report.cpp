#include "report/channels_report.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "report/json.hpp"
#include "report/machine_report.hpp"
#include "report/text/numbers.hpp"
#include "report/text/prose.hpp"

namespace ringway::report {
namespace {

using topology::Graph;

constexpr std::size_t kMaxLinksShown = 16;

std::string_view noun_for(channels::Pattern pattern) {
  if (pattern == channels::Pattern::ring) return "ring";
  return pattern == channels::Pattern::nvls ? "NVLS head" : "tree";
}

/// Such as "8 rings x 48 = 384 GB/s".
std::string sum_of(const channels::Channels& channels) {
  return fmt::format("{} x {:g} = {:g} GB/s",
                     counted(channels.list.size(), noun_for(channels.settings.pattern)),
                     channels.settings.intra, channels.total());
}

std::string course_of(const Graph& graph, const channels::Channel& channel) {
  std::string text;
  for (const int gpu : channel.gpus) {
    const std::string& name = graph.nodes[graph.gpus[gpu].node].name;
    text += " " + (graph.hosts > 1 ? name : std::to_string(graph.gpus[gpu].dev));
  }
  if (channel.entry == topology::kNone) return text;
  return fmt::format("{} >{} > {}", graph.nodes[graph.nets[channel.entry].node].name, text,
                     graph.nodes[graph.nets[channel.exit].node].name);
}

/// Equal channels share a line.
std::string listing(const topology::View& view, const channels::Channels& channels) {
  const Graph& graph = view.graph();
  const channels::Settings& settings = channels.settings;
  if (channels.list.empty()) return "";
  std::string text =
      fmt::format("\n{}, over {}", sum_of(channels), name_of(settings.intra_type, graph.library));
  if (view.is_multi_node())
    text += fmt::format("; {:g} GB/s each to the network, over {}", settings.inter,
                        name_of(settings.inter_type, graph.library));
  text += channels.is_fallback ? "\n  Nothing fits the links, so this is a last resort.\n" : "\n";
  std::vector<std::pair<std::string, int>> lines;
  for (const channels::Channel& channel : channels.list) {
    const std::string course = course_of(graph, channel);
    const auto same = std::ranges::find(lines, course, &std::pair<std::string, int>::first);
    ++(same != lines.end() ? *same : lines.emplace_back(course, 0)).second;
  }
  if (settings.pattern == channels::Pattern::nvls && !view.is_multi_node()) {
    std::string heads;
    for (const auto& [course, count] : lines) heads += course;
    return text + wrapped(heads, "  GPUs ");
  }
  for (const auto& [course, count] : lines)
    text += wrapped(course, fmt::format("  {:>2} x  ", count));
  return text;
}

std::string link_text(const Graph& graph, int link) {
  return fmt::format("{} ({}, {:g} GB/s)", graph.link_name(link), graph.links[link].text,
                     graph.links[link].bandwidth);
}

std::string indented(const std::vector<std::string>& lines) {
  std::string text;
  for (std::size_t index = 0; index < std::min(lines.size(), kMaxLinksShown); ++index)
    text += "  " + lines[index] + "\n";
  if (lines.size() > kMaxLinksShown)
    text += fmt::format("  and {} more, which --json lists\n", lines.size() - kMaxLinksShown);
  return text;
}

std::string bound_text(const Graph& graph, const channels::Bound& bound) {
  if (bound.cut.empty())
    return graph.gpus.size() == 1 ? "\nOne GPU alone needs no link.\n"
                                  : "\nNo ring joins these GPUs.\n";
  std::vector<std::string> lines;
  bool is_weighted = false;
  for (const auto& [link, weight] : bound.cut) {
    const bool counts_whole = rounded(weight) == 1;
    lines.push_back(link_text(graph, link) +
                    (counts_whole ? "" : fmt::format(" x {:.3g}", weight)));
    is_weighted = is_weighted || !counts_whole;
  }
  return "\n" +
         wrapped(fmt::format(
             "No set of rings exceeds {:g} GB/s. The limiting cut{}:", bound.total,
             is_weighted ? ", with a factor where rings cross it more than once or pay a surcharge"
                         : "")) +
         indented(lines);
}

std::string verdict_of(const ChannelsReport& report) {
  const std::string_view library = library_name(report.machine->view.graph());
  const double total = report.found.ring.total();
  if (report.better) {
    const channels::Channels& ring = report.better->ring;
    return fmt::format(
        "Better rings exist: {:g} GB/s against {}'s {:g}, a gain of {:.1f}%. --graph-xml writes "
        "them for NCCL_GRAPH_FILE.{}",
        ring.total(), library, total, 100 * ((ring.total() / total) - 1),
        ring.settings.cross_nic == channels::CrossNic::no
            ? ""
            : " Some leave by another NIC than they enter, so the fabric must join the rails.");
  }
  if (report.reachable < total + 1e-3) {
    return fmt::format("There is nothing to gain: {}'s rings total {:g} GB/s, {}.", library, total,
                       report.bound.total < total + 1e-3
                           ? "which is the bound"
                           : "and none of its speeds comes closer to the bound");
  }
  if (report.sought_better)
    return fmt::format("Nothing to gain was found: no equal rings beat {}'s {:g} GB/s.", library,
                       total);
  return fmt::format(
      "{}'s rings total {:g} GB/s, {:.0f}% of the bound. --best looks for better ones.", library,
      total, 100 * total / report.bound.total);
}

std::string caveat(const Graph& graph) {
  std::string model = fmt::format("These are figures in {}'s model of the links, not measurements.",
                                  library_name(graph));
  if (graph.library == topology::Library::nccl) return model;
  return model +
         " RCCL may use a preset for this machine instead, unless RCCL_MODEL_MATCHING_DISABLE=1.";
}

Json to_json(const Graph& graph, const channels::Channels& channels) {
  const channels::Settings& settings = channels.settings;
  Json json{{"count", channels.count()},
            {"intra_bandwidth", rounded(settings.intra)},
            {"inter_bandwidth", rounded(settings.inter)},
            {"total", rounded(channels.total())},
            {"intra_type", name_of(settings.intra_type, graph.library)},
            {"inter_type", name_of(settings.inter_type, graph.library)},
            {"pattern", settings.pattern},
            {"cross_nic", settings.cross_nic},
            {"same_channels", settings.same_channels},
            {"hops", channels.hops},
            {"channels", Json::array()}};
  for (const channels::Channel& channel : channels.list) {
    Json& entry = json["channels"].emplace_back();
    for (const int gpu : channel.gpus) entry["gpus"].push_back(graph.gpus[gpu].rank);
    if (channel.entry == topology::kNone) continue;
    entry["net_in"] = channel.entry;
    entry["net_out"] = channel.exit;
  }
  return json;
}

Json to_json(const Graph& graph, int index) {
  const topology::Link& link = graph.links[index];
  return {{"from", graph.nodes[link.from].name},
          {"to", graph.nodes[link.to].name},
          {"bandwidth", rounded(link.bandwidth)},
          {"kind", link.text}};
}

}  // namespace

std::string ChannelsReport::table() const {
  const topology::View& view = machine->view;
  std::string text = fmt::format("{}; {}\n", machine_headline(*machine),
                                 view.is_multi_node() ? "one node of many" : "a job on one node");
  text += wrapped(verdict_of(*this)) + wrapped(caveat(view.graph()));
  text +=
      listing(view, chosen().ring) + listing(view, chosen().tree) + listing(view, chosen().nvls);
  if (better)
    text += fmt::format("\n{} itself finds {} and {}.\n", library_name(view.graph()),
                        sum_of(found.ring), sum_of(found.tree));
  return text + bound_text(view.graph(), bound) + machine_remarks(*machine);
}

std::string ChannelsReport::json() const {
  const Graph& graph = machine->view.graph();
  Json json = machine_summary(*machine);
  json["ring"] = to_json(graph, chosen().ring);
  json["tree"] = to_json(graph, chosen().tree);
  json["nvls"] = to_json(graph, chosen().nvls);
  json["default_total"] = rounded(found.ring.total());
  json["bound"] = bound.total;
  json["cut"] = Json::array();
  for (const auto& [link, weight] : bound.cut)
    json["cut"].emplace_back(to_json(graph, link))["weight"] = weight;
  json["verdict"] = verdict_of(*this) + " " + caveat(graph);
  return to_text(json);
}

bool FitReport::fits() const {
  return std::ranges::all_of(entries, [](const Entry& entry) { return entry.fit.fits(); });
}

std::string FitReport::table() const {
  const Graph& graph = machine->view.graph();
  std::string text = fmt::format("{}\nThe channels {} the links.\n", machine_headline(*machine),
                                 fits() ? "fit" : "do not fit") +
                     wrapped(caveat(graph));
  for (const auto& [given, fit] : entries) {
    std::string verdict = fmt::format("too much; the links carry {:.3g} GB/s each",
                                      fit.scale * given.channels.settings.intra);
    if (fit.fits()) verdict = "fits";
    if (fit.lacks_path) verdict = "a channel has neighbours with no path between them";
    text += fmt::format("\nGraph {}, {}: {}\n", given.id, sum_of(given.channels), verdict);
    std::vector<std::string> lines;
    lines.reserve(fit.overloads.size());
    for (const auto& [link, load] : fit.overloads)
      lines.push_back(fmt::format("{:g} GB/s on {}", rounded(load), link_text(graph, link)));
    text += indented(lines);
  }
  return text + machine_remarks(*machine);
}

std::string FitReport::json() const {
  const Graph& graph = machine->view.graph();
  Json json = machine_summary(*machine);
  json["fits"] = fits();
  for (const auto& [given, fit] : entries) {
    Json overloads = Json::array();
    for (const auto& [link, load] : fit.overloads)
      overloads.emplace_back(to_json(graph, link))["load"] = rounded(load);
    json["graphs"].push_back({{"id", given.id},
                              {"total", rounded(given.channels.total())},
                              {"fits", fit.fits()},
                              {"scale", rounded(fit.scale)},
                              {"overloads", overloads}});
  }
  return to_text(json);
}

}  // namespace ringway::report

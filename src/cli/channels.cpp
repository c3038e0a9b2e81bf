#include <memory>

#include "base/text_file.hpp"
#include "channels/best_rings.hpp"
#include "channels/search.hpp"
#include "cli/command.hpp"
#include "cli/machine_flags.hpp"
#include "cli/output_file.hpp"
#include "report/channels_report.hpp"

namespace ringway::cli {
namespace {

struct ChannelsFlags {
  MachineFlags machine;
  std::optional<std::string> graph_xml, check;
  bool best = false;
  bool json = false;
};

report::ChannelsReport search(const topology::Machine& machine, bool seeks_better) {
  const topology::View& view = machine.view;
  channels::NodeChannels found = channels::search_channels(view);
  channels::Bound bound = channels::ring_bound(view, found.ring);
  const double reachable = bound.cut.empty() ? 0 : channels::best_total_within(view, bound.total);
  report::ChannelsReport report{&machine, std::move(found), std::move(bound), reachable,
                                seeks_better};
  if (!seeks_better) return report;
  if (auto ring = channels::better_rings(view, report.found.ring, report.bound.total)) {
    channels::Channels tree = channels::search_trees(view, ring->count());
    report.better = {std::move(*ring), std::move(tree), report.found.nvls};
  }
  return report;
}

report::FitReport check(const topology::Machine& machine, const std::string& path) {
  report::FitReport report{&machine, {}};
  for (auto& given :
       channels::read_graph_xml(machine.view.graph(), read_text(path, topology::kMaxFileBytes))) {
    channels::Fit fit = channels::check_fit(machine.view, given.channels);
    report.entries.push_back({std::move(given), std::move(fit)});
  }
  return report;
}

int show_channels(const ChannelsFlags& flags) {
  if (flags.graph_xml) check_output(*flags.graph_xml, flags.machine.source.value_or(""));
  const topology::Machine machine = flags.machine.load();
  const auto print = [&](const auto& report) {
    fmt::print("{}", flags.json ? report.json() : report.table());
  };
  if (flags.check) {
    const report::FitReport report =
        with_error_context(*flags.check, [&] { return check(machine, *flags.check); });
    print(report);
    return report.fits() ? kDone : kFailed;
  }
  const report::ChannelsReport report =
      with_error_context(machine.name, [&] { return search(machine, flags.best); });
  if (flags.graph_xml)
    write_output(*flags.graph_xml,
                 channels::write_graph_xml(machine.view.graph(), report.chosen()));
  print(report);
  return kDone;
}

}  // namespace

Command add_channels_command(CLI::App& app) {
  CLI::App* const parser =
      app.add_subcommand("channels", "Find NCCL's rings and trees, their bound, and better rings");
  const auto flags = std::make_shared<ChannelsFlags>();
  flags->machine.add_to(*parser);
  CLI::Option* const best =
      parser->add_flag("--best", flags->best, "Look for better rings than NCCL's");
  CLI::Option* const write =
      parser->add_option("--graph-xml", flags->graph_xml, "Write a file for NCCL_GRAPH_FILE")
          ->type_name("OUT");
  parser
      ->add_option("--check", flags->check,
                   "Check a graph file against the links instead; fail if it does not fit")
      ->type_name("GRAPH")
      ->excludes(best, write);
  parser->add_flag("--json", flags->json, "Print one JSON object");
  parser->footer(
      "Example:\n  ringway channels dgx-h100 --multi-node --gpus 0-6 --best --graph-xml graph.xml");
  return {parser,
          [=](const std::vector<std::string>& /*foreign*/) { return show_channels(*flags); }};
}

}  // namespace ringway::cli

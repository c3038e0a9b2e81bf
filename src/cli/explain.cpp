#include <memory>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "channels/intra_host.hpp"
#include "cli/command.hpp"
#include "cli/output_file.hpp"
#include "explain/inputs.hpp"
#include "fabric/readers.hpp"
#include "os/files.hpp"
#include "report/explanation.hpp"

namespace ringway::cli {
namespace {

using explain::Verdict;

struct ExplainFlags {
  std::vector<std::string> inputs;
  std::optional<std::string> gpu, network, hosts, gpus_per_host, domain, collective, topology,
      cluster, efficiency, html;
  bool shows_all = false;
  bool fails_if_slow = false;
  bool is_strict = false;
  bool json = false;
};

explain::Overrides parse_given(const ExplainFlags& flags) {
  const auto count = [](const char* name, const std::optional<std::string>& text,
                        std::size_t most) {
    return text ? std::optional(parse_integer(name, *text, 1, static_cast<int>(most)))
                : std::nullopt;
  };
  explain::Overrides given{
      .hints = topology::parse_hints(flags.gpu, flags.network),
      .hosts = count("--hosts", flags.hosts, kMaxHosts),
      .gpus_per_host = count("--gpus-per-host", flags.gpus_per_host, topology::kMaxGpus),
      .domain_hosts = count("--domain", flags.domain, topology::kMaxGpus),
      .collective = flags.collective,
      .topology = flags.topology};
  if (flags.collective && !explain::collective_named(*flags.collective))
    parse_collective("--collective", *flags.collective);
  for (const std::string& entry : split(flags.efficiency.value_or(""), ", ")) {
    const std::size_t equals = entry.find('=');
    const bool is_named = equals != std::string::npos;
    const auto technology =
        is_named ? parse_name<explain::Technology>("--efficiency", entry.substr(0, equals))
                 : explain::Technology::network;
    given.efficiencies[technology] =
        parse_fraction("--efficiency", is_named ? entry.substr(equals + 1) : entry);
  }
  if (flags.topology) topology::load_machine({.source = flags.topology, .hints = given.hints});
  return given;
}

/// Slurm's and InfiniBand's descriptions lack what a cluster file says itself.
fabric::Cluster load_cluster(const std::string& path, const explain::Overrides& given) {
  fabric::ClusterOptions supplement{.prefers_file_rates = true};
  if (const auto network = given.hints.network) {
    supplement.nics = network->ports;
    supplement.nic_rate = network->line_rate;
  }
  return fabric::load_cluster(path, supplement, channels::load_intra_host);
}

int show_explanation(const ExplainFlags& flags) {
  if (flags.inputs.empty() && os::stdin_is_terminal())
    throw_invalid("a log is needed: name a file, or pipe one in (see --help)");
  explain::Overrides given = parse_given(flags);
  const explain::Inputs inputs =
      explain::read_inputs(flags.inputs.empty() ? std::vector<std::string>{"-"} : flags.inputs);
  if (flags.html) {
    for (const auto& file : {flags.cluster, flags.topology})
      check_output(*flags.html, file.value_or(""));
    for (const std::string& file : inputs.files) check_output(*flags.html, file);
  }
  std::optional<fabric::Cluster> cluster;
  if (flags.cluster) given.cluster = &cluster.emplace(load_cluster(*flags.cluster, given));

  const report::Explanation explanation(inputs, given);
  if (flags.html) write_output(*flags.html, explanation.html());
  fmt::print("{}", flags.json ? explanation.json() : explanation.text(flags.shows_all));

  if (!explanation.has_findings()) {
    complain("there is no table of results to judge");
    return kWrongUsage;
  }
  const bool is_bad = explanation.verdict() == Verdict::slow || explanation.has_failures();
  const bool is_doubtful = explanation.verdict() != Verdict::healthy || !inputs.unread.empty();
  return (is_bad && (flags.fails_if_slow || flags.is_strict)) || (is_doubtful && flags.is_strict)
             ? kFailed
             : kDone;
}

}  // namespace

Command add_explain_command(CLI::App& app) {
  CLI::App* const parser = app.add_subcommand(
      "explain", "Say whether a log's figures are normal, what limits them, and what to change");
  const auto flags = std::make_shared<ExplainFlags>();
  parser
      ->add_option("input", flags->inputs,
                   "Files or folders: nccl-tests, rccl-tests or ringway bench output, NCCL INFO\n"
                   "logs, traces, results of node pairs. Without one, or with -, standard input")
      ->type_name("FILE")
      ->take_all();
  const auto add = [&](const char* name, auto& text, const char* kind, const char* help) {
    parser->add_option(name, text, help)->type_name(kind);
  };
  add("--gpu", flags->gpu, "MODEL", "Such as h100, where the log does not name it");
  add("--hosts", flags->hosts, "N", "Where the log has no list of devices");
  add("--gpus-per-host", flags->gpus_per_host, "N", "Likewise");
  add("--network", flags->network, "NxRATE", "One host's ports: 8x400Gbit/s");
  add("--domain", flags->domain, "N", "How many hosts NVLink joins; 18 for gb200");
  add("--collective", flags->collective, "NAME", "Where the columns fit several");
  add("--topology", flags->topology, "FILE", "The inside of a host, as for `ringway topo`");
  add("--cluster", flags->cluster, "FILE", "The fabric, as for `ringway simulate`");
  add("--efficiency", flags->efficiency, "[NAME=]SHARE",
      "What large messages reach of the network's rate, or of another link's: nvlink=0.9");
  add("--html", flags->html, "OUT", "Also write the answer as a page, with curves and the fabric");
  parser->add_flag("--all", flags->shows_all, "Explain every table, not just the worst");
  parser->add_flag("--fail-if-slow", flags->fails_if_slow,
                   "Exit with 1 if anything is slow, wrong or aborted");
  parser->add_flag("--strict", flags->is_strict,
                   "Also if the verdict is unknown, or a row was not read");
  parser->add_flag("--json", flags->json, "Print one JSON object");
  parser->footer(
      "Example:\n  ringway explain all_reduce.log --network 8x400Gbit/s --html report.html");
  return {parser,
          [=](const std::vector<std::string>& /*foreign*/) { return show_explanation(*flags); }};
}

}  // namespace ringway::cli

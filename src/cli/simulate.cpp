#include <memory>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "cli/command.hpp"
#include "cli/job_flags.hpp"
#include "cli/output_file.hpp"
#include "report/simulation_report.hpp"

namespace ringway::cli {
namespace {

constexpr int kMaxFlows = 128;
constexpr int kMaxSeeds = 10'000;

struct SimulateFlags {
  JobFlags job;
  JobFlags::Text flows, seeds, compute, buckets, links, html;
  std::string routing = "ideal";
  bool json = false;
};

bool parse_hashes(const SimulateFlags& flags) {
  static constexpr auto kRoutings =
      std::to_array<Named<bool>>({{"ideal", false}, {"spread", false}, {"ecmp", true}});
  const bool hashes = parse_name<bool>("the routing", flags.routing, kRoutings);
  if (!hashes && flags.seeds) throw_invalid("--seeds is for --routing ecmp");
  return hashes;
}

std::vector<int> parse_flows(const SimulateFlags& flags, bool hashes) {
  std::vector<int> flows;
  for (const std::string& each : split(flags.flows.value_or(hashes ? "1,2,4,8" : "1"), ", ")) {
    flows.push_back(parse_integer("--flows", each, 1, kMaxFlows));
  }
  if (flows.empty() || (flows.size() > 1 && !hashes))
    throw_invalid("--flows needs a number, or with --routing ecmp several");
  return flows;
}

int show_simulation(const SimulateFlags& flags) {
  const bool hashes = parse_hashes(flags);
  const std::vector<int> flows = parse_flows(flags, hashes);
  const int seeds = flags.seeds ? parse_integer("--seeds", *flags.seeds, 1, kMaxSeeds) : 0;
  const int buckets =
      flags.buckets ? parse_integer("--buckets", *flags.buckets, 1, kMaxBuckets) : 0;
  const double compute = flags.compute ? parse_delay("--compute", *flags.compute) : 0;
  const int links =
      parse_integer("--links", flags.links.value_or(flags.json ? "1000" : "8"), 0, 1 << 30);
  if (flags.html) flags.job.check_page(*flags.html);
  const fabric::Cluster cluster = flags.job.cluster.load();
  const plan::Job job = flags.job.job(cluster);
  simulate::SimulationOptions options = flags.job.options();

  std::string answer;
  std::string page;
  with_error_context(cluster.name, [&] {
    simulate::Network ideal(cluster, {.flows = flows.front()});
    report::SimulationReport report{&ideal, job, plan::run(ideal, job, options),
                                    static_cast<std::size_t>(links)};
    plan::Job chosen = job;
    chosen.algorithm = report.result.algorithm;
    std::optional<simulate::Network> hashed;
    if (hashes) {
      report.ideal_seconds = report.result.outcome.seconds;
      for (const int count : flows)
        report.samples.push_back(plan::sample_ecmp(cluster, chosen, options, count, seeds));
      options.seed = report.samples.front().median().seed;
      report.network = &hashed.emplace(cluster, simulate::Routing{true, flows.front()});
      report.result = plan::run(*hashed, chosen, options);
    }
    if (flags.compute) {
      plan::Job bucket = job;
      bucket.bytes /= std::max(1, buckets);
      report.overlap = {compute, buckets,
                        plan::run(hashed ? *hashed : ideal, bucket, options).outcome.seconds};
    }
    if (flags.html) {
      page = report.html(plan::time_over_sizes(hashed ? *hashed : ideal, hashed ? chosen : job,
                                               report.result, options.seed));
    }
    answer = flags.json ? report.json() : report.table();
  });
  if (flags.html) write_output(*flags.html, page);
  fmt::print("{}", answer);
  return kDone;
}

}  // namespace

Command add_simulate_command(CLI::App& app) {
  CLI::App* const parser =
      app.add_subcommand("simulate", "Lay a collective on a fabric, and find the cut that binds");
  const auto flags = std::make_shared<SimulateFlags>();
  flags->job.add_to(*parser);
  const auto add = [&](const char* name, auto& text, const char* kind, const char* help) {
    return parser->add_option(name, text, help)->type_name(kind);
  };
  add("--routing", flags->routing, "NAME",
      "ideal spreads a flow over all shortest paths; ecmp hashes it onto one");
  add("--flows", flags->flows, "N", "Of each connection; ecmp takes a list, and compares 1,2,4,8");
  add("--seeds", flags->seeds, "N", "How many hashes to try");
  CLI::Option* const compute = add("--compute", flags->compute, "TIME",
                                   "Also compute for so long, and report what stays exposed");
  add("--buckets", flags->buckets, "N",
      "Make N calls of a part each, which become ready during the compute")
      ->needs(compute);
  add("--links", flags->links, "N", "List the N busiest links");
  add("--html", flags->html, "OUT", "Also write the answer as a page, with the fabric drawn");
  parser->add_flag("--json", flags->json, "Print one JSON object");
  parser->footer(
      "Example:\n  ringway simulate two-leaves.toml allreduce --size 16MiB --algorithm ring "
      "--order h0,h2,h1,h3");
  return {parser,
          [=](const std::vector<std::string>& /*foreign*/) { return show_simulation(*flags); }};
}

}  // namespace ringway::cli

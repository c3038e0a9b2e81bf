// `ringway simulate` predicts the time of a collective on a cluster.
#include <algorithm>
#include <memory>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "cli/command.hpp"
#include "cli/job_flags.hpp"
#include "cli/output_file.hpp"
#include "plan/choice.hpp"
#include "report/simulation_report.hpp"

namespace ringway::cli {
namespace {

constexpr int kMaxFlows = 128;
constexpr int kMaxSeeds = 10'000;
constexpr int kLinksInTable = 8;
constexpr int kLinksInJson = 1000;
constexpr int kMaxListedLinks = 1 << 30;

struct SimulateFlags {
  JobFlags job;
  JobFlags::Text flows, seeds, compute, buckets, links, html;
  std::vector<std::string> late;
  std::string routing = "ideal";
  bool json = false;
};

bool parse_is_ecmp(const SimulateFlags& flags) {
  static constexpr auto kRoutings =
      std::to_array<Named<bool>>({{"ideal", false}, {"spread", false}, {"ecmp", true}});
  const bool is_ecmp = parse_name<bool>("the routing", flags.routing, kRoutings);
  if (!is_ecmp && flags.seeds) throw_invalid("--seeds needs --routing ecmp");
  return is_ecmp;
}

/// The first number is the one that the report describes. Without ECMP, 0 stands for the default.
std::vector<int> parse_flows(const SimulateFlags& flags, bool is_ecmp, bool has_gpus) {
  if (!flags.flows && !is_ecmp) return {0};
  if (!flags.flows) {
    std::vector flows{1, 2, 4, 8};
    std::ranges::stable_partition(flows, [&](int count) {
      return std::cmp_equal(count, has_gpus ? 1 : plan::kDefaultConnections);
    });
    return flows;
  }
  std::vector<int> flows;
  for (const std::string& each : split(*flags.flows, ", ")) {
    flows.push_back(parse_integer("--flows", each, 1, kMaxFlows));
  }
  if (flows.empty() || (flows.size() > 1 && !is_ecmp))
    throw_invalid("--flows takes one number, or a list of numbers with --routing ecmp");
  return flows;
}

/// Returns the ranks that `who` names: rank numbers such as 3 or 4-7, or a list of hosts.
std::vector<int> parse_late_ranks(const std::string& who, const fabric::Cluster& cluster,
                                  const plan::Job& job) {
  std::vector<int> ranks;
  if (who.find_first_not_of("0123456789-, ") == std::string::npos) {
    for (const std::string& range : split(who, ", ")) {
      const std::size_t dash = range.find('-', 1);
      const int first = parse_integer("the rank", range.substr(0, dash), 0, job.ranks() - 1);
      const int last = dash == std::string::npos ? first
                                                 : parse_integer("the rank", range.substr(dash + 1),
                                                                 first, job.ranks() - 1);
      for (int rank = first; rank <= last; ++rank) ranks.push_back(rank);
    }
    return ranks;
  }
  const std::vector<int> listed = cluster.hosts_in(who);
  std::set hosts(listed.begin(), listed.end());
  for (int end = 0; const plan::JobHost& each : job.order) {
    end += each.ranks;
    if (hosts.erase(each.host) == 0) continue;
    for (int rank = end - each.ranks; rank < end; ++rank) ranks.push_back(rank);
  }
  if (!hosts.empty()) throw_invalid("{} is not in the job", cluster.hosts[*hosts.begin()].name);
  return ranks;
}

std::vector<double> parse_delays(const std::vector<std::string>& entries,
                                 const fabric::Cluster& cluster, const plan::Job& job) {
  std::vector<double> delays(entries.empty() ? 0 : job.ranks());
  for (const std::string& entry : entries) {
    const std::size_t sign = entry.find_last_of("=:");
    if (sign == std::string::npos || sign == 0) {
      throw_invalid("give ranks or hosts and a time, such as 3=50ms or h2=50ms, not '{}'",
                    printable(entry));
    }
    const double delay = parse_delay("the delay", entry.substr(sign + 1));
    for (const int rank : parse_late_ranks(entry.substr(0, sign), cluster, job))
      delays[rank] = delay;
  }
  return delays;
}

int run_simulate(const SimulateFlags& flags) {
  const bool is_ecmp = parse_is_ecmp(flags);
  const int seeds = flags.seeds ? parse_integer("--seeds", *flags.seeds, 1, kMaxSeeds) : 0;
  const int buckets =
      flags.buckets ? parse_integer("--buckets", *flags.buckets, 1, kMaxBuckets) : 0;
  const double compute = flags.compute ? parse_delay("--compute", *flags.compute) : 0;
  const int default_links = flags.json ? kLinksInJson : kLinksInTable;
  const int links =
      flags.links ? parse_integer("--links", *flags.links, 0, kMaxListedLinks) : default_links;
  if (flags.html) flags.job.check_page(*flags.html);
  const fabric::Cluster cluster = flags.job.cluster.load();
  const plan::Job on_time = flags.job.job(cluster);
  plan::Job job = on_time;
  job.delays = with_error_context("--late", [&] { return parse_delays(flags.late, cluster, job); });
  const std::vector<int> flows = parse_flows(flags, is_ecmp, plan::has_gpus(cluster, job));
  simulate::SimulationOptions options = flags.job.options();

  std::string answer;
  std::string page;
  with_error_context(cluster.name, [&] {
    simulate::Network ideal(cluster, {.flows = flows.front()});
    report::SimulationReport report{&ideal, job, plan::run(ideal, job, options),
                                    static_cast<std::size_t>(links)};
    plan::Job chosen = job;
    chosen.algorithm = report.result.algorithm;
    std::optional<simulate::Network> ecmp;
    if (is_ecmp) {
      report.ideal_seconds = report.result.outcome.seconds;
      for (const int count : flows)
        report.samples.push_back(plan::sample_ecmp(cluster, chosen, options, count, seeds));
      options.seed = report.samples.front().median().seed;
      report.network = &ecmp.emplace(cluster, simulate::Routing{true, flows.front()});
      report.result = plan::run(*ecmp, chosen, options);
    }
    if (!job.delays.empty()) {
      report.on_time_seconds = plan::run(ecmp ? *ecmp : ideal, on_time, options).outcome.seconds;
    }
    if (flags.compute) {
      plan::Job bucket = job;
      bucket.bytes /= std::max(1, buckets);
      report.overlap = {compute, buckets,
                        plan::run(ecmp ? *ecmp : ideal, bucket, options).outcome.seconds};
    }
    if (flags.html) {
      page = report.html(plan::time_over_sizes(ecmp ? *ecmp : ideal, ecmp ? chosen : job,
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
  CLI::App* const parser = app.add_subcommand(
      "simulate", "Predict a collective's time on a cluster, and find the bottleneck");
  const auto flags = std::make_shared<SimulateFlags>();
  flags->job.add_to(*parser);
  const auto add = [&](const char* name, auto& text, const char* kind, const char* help) {
    return parser->add_option(name, text, help)->type_name(kind);
  };
  add("--routing", flags->routing, "NAME",
      "ideal (default) balances each flow over all shortest paths;\necmp picks one path for each "
      "flow by a hash");
  add("--flows", flags->flows, "N",
      "Flows per connection (default: 2, as in Ringway; 1 for NCCL).\nWith --routing ecmp, "
      "a list to compare (default: 1,2,4,8)");
  add("--late", flags->late, "WHO=TIME",
      "These ranks or hosts enter the call late, such as 3=50ms or\nh[2-3]=1ms; repeat the flag "
      "for other delays")
      ->allow_extra_args(false);
  add("--seeds", flags->seeds, "N", "Number of ECMP hashes to try (default: 3 to 21)");
  CLI::Option* const compute = add("--compute", flags->compute, "TIME",
                                   "Overlap the collective with this much compute, and report\nthe "
                                   "exposed communication time")
                                   ->excludes("--late");
  add("--buckets", flags->buckets, "N",
      "Split the data into N calls, which become ready one by one\nduring the compute")
      ->needs(compute);
  add("--links", flags->links, "N", "List the N busiest links (default: 8, or 1000 with --json)");
  add("--html", flags->html, "OUT", "Also write an HTML report with a drawing of the fabric");
  parser->add_flag("--json", flags->json, "Print one JSON object");
  parser->footer(
      "Example:\n  ringway simulate two-leaves.toml allreduce --size 16MiB --algorithm ring "
      "--order h0,h2,h1,h3");
  return {parser,
          [=](const std::vector<std::string>& /*foreign*/) { return run_simulate(*flags); }};
}

}  // namespace ringway::cli

// `ringway plan` chooses the algorithm and the order of hosts for a collective on a cluster.
#include <memory>

#include "base/text_file.hpp"
#include "cli/command.hpp"
#include "cli/job_flags.hpp"
#include "cli/output_file.hpp"
#include "report/plan_report.hpp"

namespace ringway::cli {
namespace {

/// This much of the simulator's work takes a second or two.
constexpr std::size_t kPlanEffort = 6'000'000;

struct PlanFlags {
  JobFlags job;
  JobFlags::Text hostfile, html;
  std::string launcher = "slurm";
  bool json = false;
};

std::string plan_page(simulate::Network& network, const report::PlanReport& report) {
  plan::Job planned = report.job;
  planned.order = report.plan.order;
  planned.algorithm = report.plan.best.algorithm;
  return report.html(plan::time_over_sizes(network, report.job, report.plan.given),
                     report.plan.differs_from(report.job)
                         ? plan::time_over_sizes(network, planned, report.plan.best)
                         : std::vector<plan::Timing>{});
}

int run_plan(const PlanFlags& flags) {
  static constexpr auto kLaunchers =
      std::to_array<Named<report::HostFile>>({{"slurm", report::HostFile::slurm},
                                              {"srun", report::HostFile::slurm},
                                              {"openmpi", report::HostFile::open_mpi},
                                              {"mpirun", report::HostFile::open_mpi}});
  const auto kind = parse_name<report::HostFile>("the launcher", flags.launcher, kLaunchers);
  if (flags.hostfile) flags.job.check_output(*flags.hostfile);
  if (flags.html) flags.job.check_page(*flags.html);
  if (flags.html && flags.hostfile && is_same_output(*flags.html, *flags.hostfile))
    throw_invalid("--html and --hostfile name the same file");
  const fabric::Cluster cluster = flags.job.cluster.load();
  const plan::Job job = flags.job.job(cluster);
  simulate::Network network(cluster, {});
  const report::PlanReport report = with_error_context(cluster.name, [&] {
    return report::PlanReport{&network, job,
                              plan::make_plan(network, job, flags.job.options(), kPlanEffort)};
  });
  if (flags.hostfile) write_output(*flags.hostfile, report.host_file(kind));
  if (flags.html) write_output(*flags.html, plan_page(network, report));
  fmt::print("{}", flags.json ? report.json() : report.table());
  return kDone;
}

}  // namespace

Command add_plan_command(CLI::App& app) {
  CLI::App* const parser =
      app.add_subcommand("plan", "Find the fastest algorithm and order of hosts for a cluster");
  const auto flags = std::make_shared<PlanFlags>();
  flags->job.add_to(*parser);
  CLI::Option* const hostfile = parser
                                    ->add_option("--hostfile", flags->hostfile,
                                                 "Write the planned order of hosts to a host file")
                                    ->type_name("OUT");
  parser
      ->add_option("--launcher", flags->launcher,
                   "Format of the host file: slurm (for SLURM_HOSTFILE) or openmpi")
      ->type_name("NAME=slurm")
      ->needs(hostfile);
  parser
      ->add_option("--html", flags->html, "Also write an HTML report with a drawing of the fabric")
      ->type_name("OUT");
  parser->add_flag("--json", flags->json, "Print one JSON object");
  parser->footer(
      "Example:\n  ringway plan two-leaves.toml allreduce --size 16MiB --order h0,h2,h1,h3 "
      "--hostfile hosts");
  return {parser, [=](const std::vector<std::string>& /*foreign*/) { return run_plan(*flags); }};
}

}  // namespace ringway::cli

#include <memory>

#include <fmt/core.h>

#include "cli/cluster_flags.hpp"
#include "cli/command.hpp"
#include "report/fabric_report.hpp"

namespace ringway {

Command add_fabric_command(CLI::App& app) {
  struct Flags {
    ClusterFlags cluster;
    bool json = false;
  };
  CLI::App* const parser =
      app.add_subcommand("fabric", "Show the hosts, switches and links of a cluster");
  const auto flags = std::make_shared<Flags>();
  flags->cluster.add_to(*parser);
  parser->add_flag("--json", flags->json, "Print one JSON object");
  parser->footer("Example:\n  ibnetdiscover | ringway fabric -");
  return {parser, [=](const std::vector<std::string>& /*foreign*/) {
            const fabric::Cluster cluster = flags->cluster.load();
            fmt::print("{}", flags->json ? fabric_json(cluster) : fabric_table(cluster));
            return kDone;
          }};
}

}  // namespace ringway

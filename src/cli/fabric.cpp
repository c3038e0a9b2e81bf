// `ringway fabric` shows what Ringway has read from the description of a cluster.
#include <memory>

#include <fmt/core.h>

#include "cli/cluster_flags.hpp"
#include "cli/command.hpp"
#include "report/fabric_report.hpp"

namespace ringway::cli {

Command add_fabric_command(CLI::App& app) {
  struct FabricFlags {
    ClusterFlags cluster;
    bool json = false;
  };
  CLI::App* const parser =
      app.add_subcommand("fabric", "Show the hosts, switches and links of a cluster");
  const auto flags = std::make_shared<FabricFlags>();
  flags->cluster.add_to(*parser);
  parser->add_flag("--json", flags->json, "Print one JSON object");
  parser->footer("Example:\n  ibnetdiscover | ringway fabric -");
  return {parser, [=](const std::vector<std::string>& /*foreign*/) {
            const fabric::Cluster cluster = flags->cluster.load();
            fmt::print("{}",
                       flags->json ? report::fabric_json(cluster) : report::fabric_table(cluster));
            return kDone;
          }};
}

}  // namespace ringway::cli

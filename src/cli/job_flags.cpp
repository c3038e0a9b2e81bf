#include "cli/job_flags.hpp"

#include <limits>

#include "base/elements.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"
#include "cli/output_file.hpp"
#include "fabric/readers.hpp"
#include "nccl/model.hpp"

namespace ringway::cli {
namespace {

/// Parses a host list, or after "@" the name of a host file. A host file may repeat a host once for
/// each of its ranks.
std::vector<int> parse_order(const fabric::Cluster& cluster, const std::string& text) {
  if (!text.starts_with('@')) return cluster.hosts_in(text);
  const std::string path = text.substr(1);
  return with_error_context(path, [&] {
    const std::string content = read_text(path, fabric::kMaxFileBytes);
    std::vector<int> hosts;
    for (int number = 0; const std::string_view line : lines_of(content)) {
      ++number;
      for (const std::string& word : split(line.substr(0, line.find('#')), " \t\r")) {
        if (word.find('=') != std::string::npos) continue;
        for (const int host : fabric::on_line(
                 number, [&] { return cluster.hosts_in(word.substr(0, word.find(':'))); })) {
          if (hosts.empty() || hosts.back() != host) hosts.push_back(host);
        }
        if (hosts.size() > kMaxHosts)
          throw_invalid("the host file lists more than {} hosts", kMaxHosts);
      }
    }
    if (hosts.empty()) throw_invalid("the host file lists no host");
    return hosts;
  });
}

}  // namespace

void JobFlags::add_to(CLI::App& parser) {
  cluster.add_to(parser);
  parser
      .add_option("collective", collective,
                  "allreduce, allgather, reducescatter, alltoall, broadcast, reduce,\ngather, "
                  "scatter or barrier")
      ->type_name("NAME")
      ->required();
  const auto add = [&](const char* name, Text& text, const char* kind, const char* help) {
    parser.add_option(name, text, help)->type_name(kind);
  };
  add("--size", size, "SIZE", "Size of the data as nccl-tests counts it, such as 64K or 1GiB");
  add("--algorithm", algorithm, "NAME",
      "ring, tree, halving-doubling, direct or two-level;\nor NCCL's double-tree, nvls or "
      "in-switch");
  add("--order", order, "HOSTS",
      "The job's hosts in rank order, such as h0,h2,h[4-7],\nor @FILE for a host file (default: "
      "all hosts, in file order)");
  add("--groups", groups, "N", "Run N collectives at once, with rank r in group r modulo N");
  add("--channels", channels, "N", "Simulate NCCL's algorithm with N channels");
  add("--chunk", chunk, "SIZE", "Largest message size in a pipelined algorithm");
  add("-d,--datatype", type, "TYPE",
      "Element type; Ringway sends partial sums of half and bfloat16 as float");
  parser.add_flag("--exact", is_exact,
                  "Simulate every message; do not extrapolate from shorter runs");
}

void JobFlags::check_output(const std::string& path) const {
  cli::check_output(path, cluster.source);
  if (cluster.topology) cli::check_output(path, *cluster.topology);
}

void JobFlags::check_page(const std::string& path) const {
  check_output(path);
  if (order && order->starts_with('@')) cli::check_output(path, order->substr(1));
}

plan::Job JobFlags::job(const fabric::Cluster& loaded) const {
  constexpr int kMaxChannels = 64;
  plan::Job job{.collective = parse_collective("the collective", collective),
                .model = &nccl::model()};
  if (job.collective != Collective::barrier) {
    if (!size) throw_invalid("--size is missing; give the size of the data, such as --size 1GiB");
    job.bytes = parse_bytes("--size", *size);
  }
  if (algorithm)
    job.algorithm = parse_name<Algorithm>("the algorithm", *algorithm, simulated_algorithm_names());
  if (groups) job.groups = parse_integer("--groups", *groups, 1, kMaxHosts);
  if (channels) job.channels = parse_integer("--channels", *channels, 1, kMaxChannels);
  if (chunk) job.chunk_bytes = parse_bytes("--chunk", *chunk);
  if (chunk && job.chunk_bytes == 0) throw_invalid("--chunk must be more than 0");
  if (type && reduces(job.collective)) {
    const auto elements = parse_name<DataType>("the type (-d)", *type);
    if (partial_type(elements, Op::sum) != elements) job.widening = 2;
  }
  const std::vector<int> hosts =
      order ? with_error_context("--order", [&] { return parse_order(loaded, *order); })
            : loaded.hosts_with_ranks();
  job.order = with_error_context(loaded.name, [&] { return plan::host_order_of(loaded, hosts); });
  return job;
}

simulate::SimulationOptions JobFlags::options() const {
  constexpr std::size_t kAll = std::numeric_limits<std::size_t>::max();
  return is_exact ? simulate::SimulationOptions{.max_work_on_repeats = kAll,
                                                .max_work_on_slices = kAll,
                                                .max_lockstep_messages = kAll}
                  : simulate::SimulationOptions{};
}

}  // namespace ringway::cli

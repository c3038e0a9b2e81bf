#include "explain/benchmarks/summary.hpp"

#include <fmt/format.h>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "base/wording.hpp"

namespace ringway::explain::benchmarks {
namespace {

/// The expected latencies are not fitted to logs, so only a large excess is worth a remark.
constexpr double kHighLatencyFactor = 3;
/// A longer list of host names would push the placement onto a second line.
constexpr std::size_t kMaxPlacementNamesLength = 32;

/// Joins the parts that are not empty.
std::string joined(std::vector<std::string> parts, std::string_view separator) {
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string size_text(const Point& point) {
  return format_amount(static_cast<double>(point.bytes));
}

double gigabits_per_host(topology::HostNetwork network) {
  return network.ports * network.line_rate.bits_per_second() / 1e9;
}

std::string network_text(topology::HostNetwork network) {
  return fmt::format("{} x {}", network.ports, format_rate(network.line_rate));
}

std::string network_flag(topology::HostNetwork network) {
  return fmt::format("--network {}x{:g}Gbit/s", network.ports,
                     network.line_rate.bits_per_second() / 1e9);
}

struct ObstacleText {
  std::string reason;
  std::string needs;
};

ObstacleText describe_obstacle(Obstacle obstacle, const Measurement& measurement,
                               const HardwareGuess& guess) {
  const JobConfig& job = measurement.job;
  switch (obstacle) {
    case Obstacle::only_size_zero:
      return {"The table has only the size 0.", "a sweep such as -b 8 -e 8G -f 2"};
    case Obstacle::collective_without_model:
      return {"Ringway has no model of this collective.", ""};
    case Obstacle::ranks_unknown:
      return {"The table does not say how many ranks took part.", "--hosts N --gpus-per-host N"};
    case Obstacle::single_rank:
      return {
          "A single rank sends nothing, so these figures measure a local copy. If a launcher "
          "started several ranks, nccl-tests was built without MPI.",
          "a run with -g 8, or with a build that has MPI=1"};
    case Obstacle::ringway_on_one_host:
      return {"On one host the memory sets the speed, and Ringway has no expected figure for it.",
              "a second log to compare with"};
    case Obstacle::ringway_network_unknown:
      return {"The log does not say which network joins the hosts.",
              "--network 1x100Gbit/s (for example), or --cluster FILE"};
    case Obstacle::collective_unknown: {
      const std::string_view other = collective_name(job.alternative.value());
      return {fmt::format("This is slow for {} but normal for {}, and both print the same columns.",
                          job.name, other),
              fmt::format("--collective {}", other)};
    }
    case Obstacle::placement_unknown:
      return {"This is slow for one host, but the ranks may be on several hosts.", "--hosts N"};
    case Obstacle::gpu_unknown:
      return {measurement.run->gpu.empty()
                  ? "The log does not name the GPU."
                  : fmt::format("Ringway does not know the GPU '{}'.", measurement.run->gpu),
              fmt::format("--gpu MODEL{}, or --topology FILE",
                          guess.is_network_assumed ? " --network NxRATE" : "")};
    case Obstacle::topology_unknown:
      return {"This is slow for the typical board, but normal if fewer links join the GPUs.",
              "--topology FILE, with the output of `nvidia-smi topo -m`"};
    case Obstacle::network_unknown:
      return {fmt::format("This is slow for the typical network of {:g} Gbit/s per host, but "
                          "normal for a slower network.",
                          gigabits_per_host(guess.typical.network)),
              fmt::format("the real network of one host, as in {}",
                          network_flag(guess.typical.network))};
    case Obstacle::sweep_too_short:
      return {
          "The sweep ends before the links are full. At such sizes, healthy machines differ "
          "widely.",
          fmt::format("a longer sweep: -b 8 -e {} -f 2",
                      measurement.largest().bytes < 4 * kGiB ? "8G" : "64G")};
    case Obstacle::sweep_unsteady:
      return {
          "The bandwidth drops at the largest size, so something else used the GPUs or the "
          "network.",
          fmt::format("a run with -n 100 on idle hosts{}",
                      guess.is_network_assumed ? ", and --network NxRATE" : "")};
  }
  return {};
}

std::string table_headline(const Measurement& measurement, const Assessment& assessment,
                           const std::string& reason) {
  const std::string& name = measurement.job.name;
  if (measurement.points.empty()) return fmt::format("{} was not measured. {}", name, reason);
  const Point& largest = measurement.largest();
  std::string text =
      fmt::format("{} reaches {} GB/s of bus bandwidth", name, format_bandwidth(largest.busbw));
  if (assessment.verdict == Verdict::unknown) {
    text += fmt::format(". {}", reason);
  } else {
    const Expectation& expected = assessment.expected.value();
    text += fmt::format(
        ", {} of the expected {} GB/s{}.", percent(expected.fraction),
        format_bandwidth(measurement.busbw(largest.bytes, expected.seconds(largest.bytes))),
        assessment.guess.is_network_assumed ? " (network assumed)" : "");
  }
  if (measurement.has_wrong_values()) text += " BUT SOME VALUES WERE WRONG: see the #wrong column.";
  return text;
}

std::string describe_collective(const Measurement& measurement) {
  if (measurement.points.empty()) return "";
  const JobConfig& job = measurement.job;
  const Point& largest = measurement.largest();
  const Collective collective = job.collective.value_or(Collective::send);
  std::string text =
      joined({job.name, "of", size_text(largest), measurement.table->rows.back().type}, " ");
  if (measurement.points.size() > 1)
    text += fmt::format(" (the largest of {} sizes)", measurement.points.size());
  if (job.ranks < 2 || has_root(collective)) return text;
  return fmt::format(
      "{}; busbw counts {} per rank", text,
      format_amount(static_cast<double>(largest.bytes) * bus_factor(collective, job.ranks)));
}

std::string describe_placement(const Measurement& measurement) {
  const JobConfig& job = measurement.job;
  const Run& run = *measurement.run;
  std::string where;
  if (job.ranks > 0) {
    where = fmt::format("{} on {}", counted(job.ranks, "rank"), counted(job.hosts, "host"));
    if (std::ssize(job.host_names) == job.hosts)
      where +=
          fmt::format(" ({})", shortened(fold_names(job.host_names), kMaxPlacementNamesLength));
    const std::string_view gpu = job.gpu != nullptr ? job.gpu->name : run.gpu;
    if (!gpu.empty() && !run.is_ringway)
      where += fmt::format(", {} x {} per host", job.gpus_per_host, gpu);
  }
  const std::string network =
      job.hosts > 1 ? joined({run.info.network, run.info.provider}, " ") : "";
  return joined({where, run.library().empty() ? "library version unknown" : run.library(), network,
                 run.transport},
                "; ");
}

const char* gpu_link_name(const Hardware& hardware) {
  return hardware.gpu == nullptr || hardware.gpu->gcn.empty() ? "NVLink" : "xGMI";
}

std::string describe_links(const Measurement& measurement, const Assessment& assessment) {
  if (!assessment.expected) return "";
  const Hardware& hardware = assessment.expected->hardware;
  const ClusterModel& model = assessment.expected->chosen().simulation->model;
  std::string inside;
  if (hardware.gpu != nullptr && model.order.front().ranks > 1) {
    inside = fmt::format("{} inside {}", model.has_gpu_links ? gpu_link_name(hardware) : "PCIe",
                         hardware.domain_hosts > 1
                             ? fmt::format("domains of up to {} hosts", hardware.domain_hosts)
                             : "each host");
  }
  std::string between;
  if (measurement.job.hosts > hardware.domain_hosts) {
    between = fmt::format("a network of {} per host{}", network_text(hardware.network),
                          assessment.guess.is_network_assumed ? " (assumed)" : "");
  }
  return joined({inside, between}, "; ");
}

std::string describe_bottleneck(const Assessment& assessment) {
  if (!assessment.expected) return "";
  const Curve& curve = assessment.expected->chosen();
  const Simulation& simulation = *curve.simulation;
  const int link = simulation.bottleneck().link;
  const std::string name = simulation.network.name(link).all;
  std::string where =
      fmt::format("each GPU's {}", curve.technology == Technology::pcie
                                       ? "PCIe link"
                                       : gpu_link_name(assessment.expected->hardware));
  if (curve.technology == Technology::network) where = "the NICs";
  // The links of an assumed machine have no names that the user would know.
  if (simulation.model.is_from_file) where += ", such as " + name;
  if (simulation.network.kind(link) == simulate::Network::Kind::between_switches) where = name;
  return fmt::format(fmt::runtime(assessment.verdict == Verdict::healthy
                                      ? "Bottleneck: {} (algorithm: {}). This is normal."
                                      : "Expected bottleneck: {} (algorithm: {})."),
                     where, name_of(curve.algorithm));
}

std::string describe_latency(const Measurement& measurement, const Assessment& assessment) {
  if (measurement.points.empty()) return "";
  const Point point = measurement.latency_point();
  std::string measured =
      fmt::format("{} at {}", format_seconds(point.best_seconds), size_text(point));
  if (!assessment.expected) return measured;
  if (assessment.expected->chosen().saturation(point.bytes) > kLatencyBound)
    return fmt::format("not measured, because the sweep begins at {}", size_text(point));
  const double expected = assessment.expected->seconds(point.bytes);
  return fmt::format("{} (expected: {:.3g} us){}", measured, expected * 1e6,
                     point.best_seconds > kHighLatencyFactor * expected
                         ? ". This is high, and slows small messages."
                         : "");
}

std::string describe_bandwidth(const Measurement& measurement, const Assessment& assessment) {
  if (measurement.points.empty()) return "";
  const Point& largest = measurement.largest();
  std::string text =
      fmt::format("{} GB/s at {}", format_bandwidth(largest.busbw), size_text(largest));
  if (!assessment.expected) return text;
  const double seconds = assessment.expected->seconds(largest.bytes);
  text += fmt::format(" (expected: {} GB/s)",
                      format_bandwidth(measurement.busbw(largest.bytes, seconds)));
  const Curve& curve = assessment.expected->chosen();
  if (curve.saturation(largest.bytes) < kSaturated)
    text += fmt::format(". Larger sizes should reach {} GB/s.",
                        format_bandwidth(measurement.busbw(1, curve.seconds_per_byte)));
  return text;
}

/// Bus bandwidth is computed as if a flat ring ran, so other algorithms can exceed the line rate.
std::string note_on_busbw(const JobConfig& job, const Expectation& expected) {
  const Curve& curve = expected.chosen();
  if (expected.hardware.domain_hosts > 1)
    return "NVLink spans hosts here, so busbw can be far above the network rate of one host.";
  if (job.collective != Collective::all_reduce || expected.hardware.gpu == nullptr) return "";
  if (curve.algorithm == kInSwitch)
    return "Switches that reduce (SHARP) halve the traffic, so busbw can exceed the line rate.";
  if (job.hosts == 1 && curve.algorithm == kNvls)
    return "The NVSwitch reduces the data, so busbw can exceed the rate of a GPU's NVLinks.";
  if (job.hosts == 2 && curve.algorithm != Algorithm::ring)
    return "Between two hosts, a tree sends each byte once and a ring nearly twice, so busbw can "
           "exceed the line rate. On more hosts, busbw falls to the line rate.";
  if (job.hosts > 2 && curve.technology == Technology::network)
    return "On many hosts, busbw is about the network rate of one host. One or two hosts show a "
           "higher busbw, so a drop from their figure is normal.";
  return "";
}

/// A result that the links could not carry means that the machine has other links than assumed.
std::string note_on_excess(const JobConfig& job, const Expectation& expected) {
  if (expected.fraction <= kMaxPlausibleFraction ||
      expected.chosen().saturation(expected.largest_bytes) <= kLatencyBound)
    return "";
  if (expected.chosen().technology != Technology::network)
    return "The result is too fast for the assumed links inside a host. Describe the host with "
           "--topology FILE.";
  const topology::HostNetwork network = expected.hardware.network;
  // A common slip is to give the rate of one NIC for a host that has a NIC for each GPU.
  return fmt::format(
      "The result is too fast for {}. {}", network_text(network),
      network.ports < job.gpus_per_host
          ? fmt::format("Did you mean {}?", network_flag({job.gpus_per_host, network.line_rate}))
          : "Give the real network of one host with --network.");
}

std::string describe_notes(const JobConfig& job, const Assessment& assessment) {
  if (assessment.verdict == Verdict::healthy) {
    const Expectation& expected = assessment.expected.value();
    return joined({note_on_busbw(job, expected), note_on_excess(job, expected)}, " ");
  }
  if (assessment.verdict != Verdict::slow || !assessment.guess.is_network_assumed) return "";
  return fmt::format(
      "The result is slow even for {:g} Gbit/s per host. If you have less, pass --network.",
      gigabits_per_host(assessment.guess.minimal.network));
}

}  // namespace

TableSummary summarise(const Measurement& measurement, const Assessment& assessment,
                       bool has_changes) {
  ObstacleText obstacle;
  if (assessment.obstacle)
    obstacle = describe_obstacle(*assessment.obstacle, measurement, assessment.guess);
  std::vector<std::string> inferred = measurement.job.inferred;
  if (assessment.verdict == Verdict::healthy && assessment.guess.is_gpu_assumed)
    inferred.push_back(fmt::format("the GPU is unknown, so the fastest model ({}) is assumed",
                                   assessment.guess.typical.gpu->name));
  const bool needs_no_change = assessment.verdict == Verdict::healthy && !has_changes;
  return {.headline = table_headline(measurement, assessment, obstacle.reason),
          .facts = {{"Collective", describe_collective(measurement)},
                    {"Placement", describe_placement(measurement)},
                    {"Inferred", joined(inferred, "; ")},
                    {"Links", describe_links(measurement, assessment)},
                    {"Limit", describe_bottleneck(assessment)},
                    {"Latency", describe_latency(measurement, assessment)},
                    {"Bandwidth", describe_bandwidth(measurement, assessment)},
                    {"Note", describe_notes(measurement.job, assessment)},
                    {"Change", needs_no_change
                                   ? "Nothing. Only faster links at the bottleneck would gain much."
                                   : ""},
                    {"Next", obstacle.needs.empty()
                                 ? ""
                                 : fmt::format("To get a verdict, provide {}.", obstacle.needs)}},
          .inferred = inferred,
          .needs = obstacle.needs};
}

std::string title_of(const JobConfig& job) {
  return job.ranks == 0 ? job.name : fmt::format("{} on {}", job.name, counted(job.ranks, "rank"));
}

std::string format_bandwidth(double gigabytes_per_second) {
  return gigabytes_per_second >= 100 ? fmt::format("{:.0f}", gigabytes_per_second)
                                     : fmt::format("{:.3g}", gigabytes_per_second);
}

}  // namespace ringway::explain::benchmarks

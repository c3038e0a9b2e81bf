// The command `ringway bench`: parses the flags of nccl-tests, and runs a sweep on every rank.
#include <memory>
#include <optional>

#include "base/elements.hpp"
#include "base/errors.hpp"
#include "base/names.hpp"
#include "bootstrap/membership.hpp"
#include "bootstrap/settings.hpp"
#include "cli/command.hpp"
#include "cli/gpu_mirror.hpp"
#include "cli/launcher.hpp"
#include "cli/sweep.hpp"

namespace ringway::cli {
namespace {

constexpr std::size_t kDefaultBytes = 32 * kMiB;
constexpr std::size_t kMaxSizes = 100'000;
constexpr int kMaxCalls = 1'000'000'000;

using Text = std::optional<std::string>;

/// Values are kept as text, so that Ringway's own parsers report every mistake in them.
struct BenchFlags {
  std::string collective;
  Text ranks, algorithm, timeout, size, smallest, largest, trace, compute, buckets;
  std::string device = "cpu", step = "1M", factor = "1", calls = "20", warm_ups = "1";
  std::string type = "float", op = "sum", root = "0", checks = "1", average = "1";
  std::string threads = "1", gpus = "1";
  bool allocate = false;
  bool sleeps = false;
  bool json = false;
};

Collective parse_bench_collective(std::string_view text) {
  return same_word(text, "sendrecv") ? Collective::send : parse_collective("the collective", text);
}

std::vector<std::size_t> parse_sizes(const BenchFlags& flags) {
  if (flags.size) return {parse_bytes("--size", *flags.size)};
  std::size_t first = flags.smallest ? parse_bytes("-b", *flags.smallest) : kDefaultBytes;
  const std::size_t last =
      flags.largest ? parse_bytes("-e", *flags.largest) : std::max(first, kDefaultBytes);
  if (!flags.smallest) first = std::min(first, last);
  if (first > last) {
    throw_invalid("-b ({}) is larger than -e ({})", format_bytes(first), format_bytes(last));
  }
  const std::size_t factor = parse_integer("-f", flags.factor, 1, kMaxCalls);
  const std::size_t step = parse_bytes("-i", flags.step);
  if (factor == 1 && step == 0) throw_invalid("-i must be at least one byte");

  std::vector<std::size_t> sizes;
  for (std::size_t size = first; size <= last;) {
    if (sizes.size() == kMaxSizes)
      throw_invalid("the sweep has more than {} sizes; raise -i or use -f", kMaxSizes);
    sizes.push_back(size);
    if (size > last / factor) break;
    size = factor > 1 ? std::max<std::size_t>(1, size * factor) : size + step;
  }
  return sizes;
}

template <class Value, std::size_t kCount>
std::vector<Value> parse_one_or_all(std::string_view what, std::string_view text,
                                    const std::array<Value, kCount>& all) {
  if (same_word(text, "all")) return {all.begin(), all.end()};
  return {parse_name<Value>(what, text)};
}

void check_for_gpu(const BenchFlags& flags, Collective collective) {
  using enum Collective;
  if (collective != all_reduce && collective != reduce_scatter && collective != all_gather &&
      collective != broadcast) {
    throw_invalid(
        "--device cuda supports allreduce, reducescatter, allgather and broadcast, but not {}",
        flags.collective);
  }
  if (flags.algorithm)
    throw_invalid("on a GPU, NCCL chooses the algorithm; set NCCL_ALGO instead of --algorithm");
  if (flags.allocate) throw_invalid("--allocate is for host memory, not for --device cuda");
  if (bootstrap::Settings::from({}).reproducible) {
    throw_invalid(
        "--device cuda is not supported in reproducible mode; unset RINGWAY_REPRODUCIBLE");
  }
}

Sweep parse_sweep(const BenchFlags& flags) {
  static constexpr auto kDevices = std::to_array<Named<bool>>({{"cpu", false}, {"cuda", true}});
  Sweep sweep{.collective = parse_bench_collective(flags.collective),
              .sizes = parse_sizes(flags),
              .root = parse_integer("the root (-r)", flags.root, 0, bootstrap::kMaxRanks - 1),
              .calls = parse_integer("-n", flags.calls, 1, kMaxCalls),
              .warm_ups = parse_integer("-w", flags.warm_ups, 0, kMaxCalls),
              .checks = parse_integer("-c", flags.checks, 0, kMaxCalls),
              .over_ranks = Sweep::OverRanks{parse_integer("-a", flags.average, 0, 3)},
              .allocate = flags.allocate,
              .on_gpu = parse_name<bool>("the device", flags.device, kDevices)};
  if (sweep.on_gpu) check_for_gpu(flags, sweep.collective);
  if (flags.compute) {
    if (sweep.collective == Collective::send)
      throw_invalid("--compute is for collectives, not for sendrecv");
    sweep.compute = {parse_duration("--compute", *flags.compute),
                     flags.buckets ? parse_integer("--buckets", *flags.buckets, 1, kMaxBuckets) : 0,
                     flags.sleeps};
  }
  std::vector<Op> ops = parse_one_or_all("the operation (-o)", flags.op, kOps);
  if (!reduces(sweep.collective) || sweep.collective == Collective::barrier) ops = {Op::sum};
  if (sweep.collective == Collective::barrier) sweep.sizes = {0};
  for (const DataType type : parse_one_or_all("the type (-d)", flags.type, kDataTypes)) {
    for (const Op op : ops) {
      if ((is_integer(type) && !sweep.on_gpu) || !is_bitwise(op))
        sweep.kinds.emplace_back(type, op);
    }
  }
  if (sweep.kinds.empty() && sweep.on_gpu) throw_invalid("NCCL does not support -o {}", flags.op);
  if (sweep.kinds.empty())
    throw_invalid("-o {} needs an integer type, not {}", flags.op, flags.type);
  return sweep;
}

Options parse_options(const BenchFlags& flags) {
  if (flags.threads != "1" || flags.gpus != "1") {
    throw_invalid("-t and -g must be 1, since each rank is a process; use --ranks");
  }
  Options options;
  if (flags.algorithm) options.algorithm = parse_name<Algorithm>("the algorithm", *flags.algorithm);
  if (flags.timeout) {
    options.timeout =
        std::chrono::ceil<std::chrono::milliseconds>(parse_duration("-T", *flags.timeout));
  }
  if (flags.trace) options.trace = flags.trace->c_str();
  // This reports an invalid environment variable once, before any rank is started.
  bootstrap::Settings::from(options);
  return options;
}

int bench(const BenchFlags& flags) {
  const Sweep sweep = parse_sweep(flags);
  const Options options = parse_options(flags);
  const auto take_part = [&] {
    Communicator world = Communicator::from_environment(options);
    try {
      sweep.check(world.size(), 1);
      if (sweep.on_gpu) GpuMirror::start(world);
    } catch (const Error& error) {
      // All ranks get the same error here, so only rank 0 reports it.
      if (world.rank() == 0) throw;
      if (error.code() == ErrorCode::invalid_argument) return kWrongUsage;
      if (error.code() == ErrorCode::unsupported) return kDone;
      throw;
    }
    return run_sweep(world, sweep, flags.json) ? kDone : kFailed;
  };
  if (!flags.ranks) return take_part();
  const int ranks = parse_integer("--ranks", *flags.ranks, 1, kMaxLocalRanks);
  sweep.check(ranks, ranks);
  return launch({.ranks = ranks}, take_part);
}

}  // namespace

Command add_bench_command(CLI::App& app) {
  CLI::App* const parser =
      app.add_subcommand("bench", "Time and check a collective, like nccl-tests");
  const auto flags = std::make_shared<BenchFlags>();
  const auto add = [&](const char* names, auto& value, const char* kind, const char* help) {
    return parser->add_option(names, value, help)->type_name(kind)->capture_default_str();
  };
  add("collective", flags->collective, "NAME",
      "allreduce, reducescatter, allgather, alltoall, broadcast, reduce, gather, scatter, barrier "
      "or sendrecv")
      ->required();
  add("--ranks", flags->ranks, "N",
      "Start N ranks on this host (default: join the launcher's job)");
  add("--algorithm", flags->algorithm, "NAME", "ring, tree, halving-doubling, direct or two-level");
  add("--device", flags->device, "NAME", "Where the buffers are: cpu or cuda");
  parser->add_flag("--allocate", flags->allocate, "Use zero-copy buffers");
  add("--trace", flags->trace, "DIR", "Write a Perfetto trace of each rank's steps to this folder");
  CLI::Option* const compute =
      add("--compute", flags->compute, "TIME",
          "Overlap each call with this much compute, and report the exposed communication time");
  add("--buckets", flags->buckets, "N",
      "Split the data into N buckets, which become ready one by one during the compute")
      ->needs(compute);
  parser
      ->add_flag("--sleep", flags->sleeps,
                 "Sleep during the compute, as a CPU does while its GPU works")
      ->needs(compute);
  parser->add_flag("--json", flags->json, "Print one JSON object");
  CLI::Option* const size = add("--size", flags->size, "SIZE", "Measure only this size");
  add("-b,--minbytes", flags->smallest, "SIZE=32M", "Smallest size")->excludes(size);
  add("-e,--maxbytes", flags->largest, "SIZE=32M", "Largest size")->excludes(size);
  add("-i,--stepbytes", flags->step, "SIZE", "Step between sizes");
  add("-f,--stepfactor", flags->factor, "N", "Factor between sizes (replaces the step)");
  add("-n,--iters", flags->calls, "N", "Number of timed calls");
  add("-w,--warmup_iters", flags->warm_ups, "N", "Number of untimed warm-up calls");
  add("-c,--check", flags->checks, "N", "Number of calls whose results are checked");
  add("-d,--datatype", flags->type, "TYPE", "Element type, or all");
  add("-o,--op", flags->op, "NAME", "sum, prod, min, max, avg, and, or, xor, or all");
  add("-r,--root", flags->root, "RANK", "Root rank");
  add("-a,--average", flags->average, "N",
      "Time to report: 0 rank 0, 1 mean, 2 minimum, 3 maximum over the ranks");
  add("-T,--timeout", flags->timeout, "TIME", "Longest wait without progress");
  add("-t,--nthreads", flags->threads, "N", "")->group("");
  add("-g,--ngpus", flags->gpus, "N", "")->group("");
  parser->footer("Example:\n  ringway bench allreduce --ranks 4 -b 8 -e 64M -f 2");
  return {parser, [=](const std::vector<std::string>& /*trailing*/) { return bench(*flags); }};
}

}  // namespace ringway::cli

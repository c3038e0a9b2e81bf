// What each launcher says about a job.
#include "bootstrap/membership.hpp"

#include <algorithm>
#include <optional>

#include "base/errors.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "os/process.hpp"

namespace ringway::bootstrap {
namespace {

constexpr const char* kThisHost = "127.0.0.1";

/// What a launcher knows besides ranks and size.
struct Job {
  std::string first_host;  ///< Rank 0's; empty if unknown.
  std::string run;         ///< Empty if unknown.
};

std::string value_of(const char* name) { return environment_variable(name).value_or(""); }

Job ringway_job(const std::string& /*size*/) { return {}; }

/// MASTER_PORT is torchrun's or PyTorch's to listen at, but it tells jobs apart.
Job torch_job(const std::string& size) {
  const std::string port = value_of("MASTER_PORT");
  const std::string run =
      port.empty() ? "" : fmt::format("torch {} {}", port, value_of("TORCHELASTIC_RUN_ID"));
  if (environment_variable("LOCAL_WORLD_SIZE") != size) return {value_of("MASTER_ADDR"), run};
  // Each host counts its own restarts, so the count helps on one host only.
  return {kThisHost, run.empty() ? "" : run + " " + value_of("TORCHELASTIC_RESTART_COUNT")};
}

Job open_mpi_job(const std::string& size) {
  return {environment_variable("OMPI_COMM_WORLD_LOCAL_SIZE") == size ? kThisHost : "",
          value_of("PMIX_NAMESPACE")};
}

/// Hydra names no job, but on each host it starts a proxy whose arguments say where mpiexec
/// listens.
std::string hydra_control_port() {
  for (os::ProcessId process = os::parent_process_id(); process > 0;
       process = os::parent_of(process)) {
    const std::vector<std::string> words = os::command_line_of(process);
    const auto flag = std::ranges::find(words, "--control-port");
    if (words.end() - flag >= 2) return "hydra " + flag[1];
  }
  return "";
}

Job mpich_job(const std::string& size) {
  return {environment_variable("MPI_LOCALNRANKS") == size ? kThisHost : "", hydra_control_port()};
}

std::string first_host_in(std::string_view list) {
  const std::vector<std::string> hosts = expand_names(list);
  return hosts.empty() ? "" : hosts.front();
}

Job slurm_job(const std::string& /*size*/) {
  const auto job = environment_variable("SLURM_JOB_ID");
  return {environment_variable("SLURM_STEP_NUM_NODES") == "1"
              ? kThisHost
              : first_host_in(value_of("SLURM_STEP_NODELIST")),
          job ? "slurm " + *job + "." + value_of("SLURM_STEP_ID") : ""};
}

struct Launcher {
  const char* rank;
  const char* size;
  std::vector<const char*> others;  ///< Variables that it would not set without those two.
  Job (*job)(const std::string& size);
  const char* lack;  ///< What has gone wrong if its job is incomplete.
};

/// A batch script has a rank and a size of its own, though it runs alone.
bool is_slurm_step() {
  return environment_variable("SLURM_STEP_NUM_TASKS") ||
         environment_variable("SLURM_STEP_NODELIST") || value_of("SLURM_PROCID") > "0" ||
         (environment_variable("SLURM_PROCID") && environment_variable("RINGWAY_ADDRESS") &&
          environment_variable("ENVIRONMENT") != "BATCH");
}

/// Launchers nest, so the innermost comes first.
std::vector<Launcher> launchers() {
  std::vector<Launcher> all{
      {"RINGWAY_RANK", "RINGWAY_SIZE", {}, ringway_job, "RINGWAY_ADDRESS gives no host and port"},
      {"RANK",
       "WORLD_SIZE",
       {"LOCAL_RANK", "LOCAL_WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"},
       torch_job,
       "MASTER_ADDR and MASTER_PORT are not both set"},
      {"OMPI_COMM_WORLD_RANK",
       "OMPI_COMM_WORLD_SIZE",
       {"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
       open_mpi_job,
       "mpirun does not tell other hosts where rank 0 is"}};
  // srun --mpi=pmi2 sets MPICH's variables too, and has more to say in its own.
  if (!environment_variable("PMI_JOBID") || environment_variable("MPI_LOCALNRANKS") ||
      !is_slurm_step()) {
    all.push_back({"PMI_RANK",
                   "PMI_SIZE",
                   {"MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
                   mpich_job,
                   "mpiexec does not say where rank 0 is"});
  }
  if (is_slurm_step()) {
    const bool by_job =
        !environment_variable("SLURM_STEP_NUM_TASKS") && environment_variable("SLURM_NTASKS");
    all.push_back({"SLURM_PROCID",
                   by_job ? "SLURM_NTASKS" : "SLURM_STEP_NUM_TASKS",
                   {"SLURM_STEP_NODELIST"},
                   slurm_job,
                   "SLURM_STEP_NODELIST and SLURM_JOB_ID are not both set"});
  }
  return all;
}

Membership launched_by(const Launcher& launcher) {
  const std::string size = value_of(launcher.size);
  Membership made{.size = parse_integer(launcher.size, size, 1, kMaxRanks)};
  made.rank = parse_integer(launcher.rank, value_of(launcher.rank), 0, made.size - 1);
  if (made.size == 1) return made;

  const Job job = launcher.job(size);
  made.run = job.run + value_of("RINGWAY_RUN_ID");
  const std::string address = environment_variable("RINGWAY_ADDRESS").value_or(job.first_host);
  if (!address.empty()) made.address = os::HostAndPort::parse(address);
  if (address.empty() || (made.address.port == 0 && made.run.empty())) {
    throw_invalid("{} is {}, but {}; set RINGWAY_ADDRESS to a host:port where rank 0 can listen",
                  launcher.size, made.size, launcher.lack);
  }
  return made;
}

/// Empty if the launcher has set nothing.
std::string describe_half_set(const Launcher& launcher) {
  const char* const missing = environment_variable(launcher.rank) ? launcher.size : launcher.rank;
  std::vector names{launcher.rank, launcher.size};
  names.insert(names.end(), launcher.others.begin(), launcher.others.end());
  const auto set =
      std::ranges::find_if(names, [](const char* name) { return !!environment_variable(name); });
  return set == names.end() ? "" : fmt::format("{} is set but {} is not", *set, missing);
}

}  // namespace

Membership Membership::from_environment() {
  // A script may export WORLD_SIZE or MASTER_ADDR for PyTorch, and then call another launcher.
  std::string half_set;
  for (const Launcher& launcher : launchers()) {
    if (environment_variable(launcher.rank) && environment_variable(launcher.size)) {
      Membership made = launched_by(launcher);
      if (made.size > 1 || half_set.empty()) return made;
      break;
    }
    if (half_set.empty()) half_set = describe_half_set(launcher);
    if (half_set.starts_with("RINGWAY_")) break;
  }
  if (!half_set.empty()) throw_invalid("{}", half_set);
  if (environment_variable("RINGWAY_ADDRESS")) {
    throw_invalid(
        "RINGWAY_ADDRESS is set but RINGWAY_RANK and RINGWAY_SIZE are not, and no launcher has "
        "started this process");
  }
  const std::string tasks = environment_variable("SLURM_NTASKS").value_or("1");
  if (tasks == "1") return {};
  return {.doubt = fmt::format(
              "this is a job of one rank, though SLURM_NTASKS is {}; start it with srun for more",
              tasks)};
}

void check_rank(int rank, int size) {
  if (size < 1 || size > kMaxRanks) {
    throw_invalid("a job has from 1 to {} ranks, not {}", kMaxRanks, size);
  }
  if (rank < 0 || rank >= size) throw_invalid("{} is no rank of a job of {}", rank, size);
}

}  // namespace ringway::bootstrap

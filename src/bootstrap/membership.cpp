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

constexpr const char* kLoopback = "127.0.0.1";

/// This is what a launcher reveals about a job, besides the rank and the size. Unknown values are
/// empty.
struct JobInfo {
  std::string root_host;
  std::string run_id;
};

std::string value_of(const char* name) { return environment_variable(name).value_or(""); }

JobInfo ringway_job(const std::string& /*size*/) { return {}; }

/// Ringway cannot listen at MASTER_PORT, which torchrun or PyTorch uses. But the port identifies
/// the job.
JobInfo torch_job(const std::string& size) {
  const std::string port = value_of("MASTER_PORT");
  const std::string run_id =
      port.empty() ? "" : fmt::format("torch {} {}", port, value_of("TORCHELASTIC_RUN_ID"));
  if (environment_variable("LOCAL_WORLD_SIZE") != size) return {value_of("MASTER_ADDR"), run_id};
  // Each host counts its own restarts, so the count can be part of the id only on a single host.
  return {kLoopback, run_id.empty() ? "" : run_id + " " + value_of("TORCHELASTIC_RESTART_COUNT")};
}

JobInfo open_mpi_job(const std::string& size) {
  return {environment_variable("OMPI_COMM_WORLD_LOCAL_SIZE") == size ? kLoopback : "",
          value_of("PMIX_NAMESPACE")};
}

/// Hydra, MPICH's launcher, sets no job id. But on each host it starts a proxy whose arguments say
/// where mpiexec listens, and that address identifies the job.
std::string hydra_control_port() {
  for (os::ProcessId process = os::parent_process_id(); process > 0;
       process = os::parent_of(process)) {
    const std::vector<std::string> words = os::command_line_of(process);
    const auto flag = std::ranges::find(words, "--control-port");
    if (words.end() - flag >= 2) return "hydra " + flag[1];
  }
  return "";
}

JobInfo mpich_job(const std::string& size) {
  return {environment_variable("MPI_LOCALNRANKS") == size ? kLoopback : "", hydra_control_port()};
}

std::string first_host_in(std::string_view list) {
  const std::vector<std::string> hosts = expand_names(list);
  return hosts.empty() ? "" : hosts.front();
}

JobInfo slurm_job(const std::string& /*size*/) {
  const auto job = environment_variable("SLURM_JOB_ID");
  return {environment_variable("SLURM_STEP_NUM_NODES") == "1"
              ? kLoopback
              : first_host_in(value_of("SLURM_STEP_NODELIST")),
          job ? "slurm " + *job + "." + value_of("SLURM_STEP_ID") : ""};
}

/// The environment variables by which one launcher is recognized.
struct Launcher {
  const char* rank;
  const char* size;
  std::vector<const char*> related;  ///< The launcher never sets these without the two above.
  JobInfo (*job)(const std::string& size);
  const char* if_incomplete;  ///< This explains why rank 0's address may be unknown.
};

/// Returns true under srun. Slurm also gives a batch script a rank and a size, though it runs
/// alone.
bool is_slurm_step() {
  return environment_variable("SLURM_STEP_NUM_TASKS") ||
         environment_variable("SLURM_STEP_NODELIST") || value_of("SLURM_PROCID") > "0" ||
         (environment_variable("SLURM_PROCID") && environment_variable("RINGWAY_ADDRESS") &&
          environment_variable("ENVIRONMENT") != "BATCH");
}

/// One launcher may run under another. Those that usually run innermost come first.
std::vector<Launcher> launchers() {
  std::vector<Launcher> all{{"RINGWAY_RANK",
                             "RINGWAY_SIZE",
                             {},
                             ringway_job,
                             "RINGWAY_ADDRESS does not give a host and a port"},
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
  // srun --mpi=pmi2 sets MPICH's variables too, but Slurm's own variables say more.
  if (!environment_variable("PMI_JOBID") || environment_variable("MPI_LOCALNRANKS") ||
      !is_slurm_step()) {
    all.push_back({"PMI_RANK",
                   "PMI_SIZE",
                   {"MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
                   mpich_job,
                   "mpiexec does not tell other hosts where rank 0 is"});
  }
  if (is_slurm_step()) {
    const bool uses_job_size =
        !environment_variable("SLURM_STEP_NUM_TASKS") && environment_variable("SLURM_NTASKS");
    all.push_back({"SLURM_PROCID",
                   uses_job_size ? "SLURM_NTASKS" : "SLURM_STEP_NUM_TASKS",
                   {"SLURM_STEP_NODELIST"},
                   slurm_job,
                   "SLURM_STEP_NODELIST and SLURM_JOB_ID are not both set"});
  }
  return all;
}

Membership launched_by(const Launcher& launcher) {
  const std::string size = value_of(launcher.size);
  Membership membership{.size = parse_integer(launcher.size, size, 1, kMaxRanks)};
  membership.rank = parse_integer(launcher.rank, value_of(launcher.rank), 0, membership.size - 1);
  if (membership.size == 1) return membership;

  const JobInfo job = launcher.job(size);
  membership.run_id = job.run_id + value_of("RINGWAY_RUN_ID");
  const std::string address = environment_variable("RINGWAY_ADDRESS").value_or(job.root_host);
  if (!address.empty()) membership.address = os::HostAndPort::parse(address);
  if (address.empty() || (membership.address.port == 0 && membership.run_id.empty())) {
    throw_invalid(
        "{} is {}, but {}; set RINGWAY_ADDRESS on all ranks to a host:port at which rank 0 can "
        "listen",
        launcher.size, membership.size, launcher.if_incomplete);
  }
  return membership;
}

/// Names a variable that is set and one that is missing. The result is empty if none is set.
std::string describe_incomplete(const Launcher& launcher) {
  const char* const missing = environment_variable(launcher.rank) ? launcher.size : launcher.rank;
  std::vector names{launcher.rank, launcher.size};
  names.insert(names.end(), launcher.related.begin(), launcher.related.end());
  const auto set =
      std::ranges::find_if(names, [](const char* name) { return !!environment_variable(name); });
  return set == names.end() ? ""
                            : fmt::format(
                                  "{} is set but {} is not; start the program with a launcher, or "
                                  "set both variables",
                                  *set, missing);
}

}  // namespace

Membership Membership::from_environment() {
  // A script may export WORLD_SIZE or MASTER_ADDR for PyTorch, and then call another launcher.
  std::string incomplete;
  for (const Launcher& launcher : launchers()) {
    if (environment_variable(launcher.rank) && environment_variable(launcher.size)) {
      Membership membership = launched_by(launcher);
      if (membership.size > 1 || incomplete.empty()) return membership;
      break;
    }
    if (incomplete.empty()) incomplete = describe_incomplete(launcher);
    if (incomplete.starts_with("RINGWAY_")) break;
  }
  if (!incomplete.empty()) throw_invalid("{}", incomplete);
  if (environment_variable("RINGWAY_ADDRESS")) {
    throw_invalid(
        "RINGWAY_ADDRESS is set but RINGWAY_RANK and RINGWAY_SIZE are not, and no launcher has "
        "started this process");
  }
  const std::string tasks = environment_variable("SLURM_NTASKS").value_or("1");
  if (tasks == "1") return {};
  return {.warning = fmt::format("this job has only one rank, although SLURM_NTASKS is {}; to get "
                                 "one rank for each task, start the program with srun",
                                 tasks)};
}

void check_rank(int rank, int size) {
  if (size < 1 || size > kMaxRanks) {
    throw_invalid("the number of ranks must be from 1 to {}, not {}", kMaxRanks, size);
  }
  if (rank < 0 || rank >= size) {
    throw_invalid("{} is not a valid rank; the ranks of this job are 0 to {}", rank, size - 1);
  }
}

}  // namespace ringway::bootstrap

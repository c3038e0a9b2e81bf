// The ranks are children of a *warden*, which is the launcher's only child. It adopts whatever they
// leave behind, and can still clean up if the launcher itself is killed.
#include "cli/launcher.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <optional>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "cli/cpu_shares.hpp"
#include "cli/exit_status.hpp"
#include "cli/process_tree.hpp"
#include "os/socket.hpp"
#include "transport/keys.hpp"

namespace ringway::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::array kEndingSignals{SIGINT, SIGTERM, SIGHUP, SIGQUIT};
constexpr int kLauncherDied = SIGPWR;
/// After a failure the other ranks have this long to notice it and say what they saw.
constexpr Duration kNotice = 2s;

sigset_t watched_signals() {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : kEndingSignals) sigaddset(&set, number);
  for (const int number : {SIGUSR1, SIGUSR2, SIGCHLD, kLauncherDied}) sigaddset(&set, number);
  return set;
}

/// Its number is 0 if none came.
siginfo_t next_signal(Duration longest) {
  const sigset_t set = watched_signals();
  const auto nanoseconds = std::chrono::nanoseconds{std::clamp<Duration>(longest, 0s, 1h)}.count();
  const timespec timeout{nanoseconds / std::nano::den, nanoseconds % std::nano::den};
  siginfo_t info{};
  return sigtimedwait(&set, &info, &timeout) > 0 ? info : siginfo_t{};
}

/// As a shell gives it.
int exit_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

/// The child gets `signal_if_orphaned` when this process dies.
pid_t spawn(int signal_if_orphaned, const std::function<int()>& body) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw_errno("start a process");
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, signal_if_orphaned);
  _exit(getppid() == parent ? status_of(body) : kFailed);
}

void set_variable(const char* name, const std::string& value) {
  setenv(name, value.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
}

class Warden {
 public:
  explicit Warden(const Launch& plan) : plan_(plan) { prctl(PR_SET_CHILD_SUBREAPER, 1); }
  Warden(const Warden&) = delete;
  Warden& operator=(const Warden&) = delete;
  ~Warden() { kill_descendants(); }

  void start_ranks(const sigset_t& their_mask, const std::function<int()>& body) {
    set_variable("RINGWAY_ADDRESS", os::Address::local_end(port_).text());
    set_variable("RINGWAY_RUN_ID", transport::random_token());
    if (!environment_variable("RINGWAY_SECRET"))
      set_variable("RINGWAY_SECRET", transport::random_token());
    set_variable("RINGWAY_SIZE", std::to_string(plan_.ranks));
    const std::vector<CpuSet> shares =
        plan_.bind ? share_out_cpus(plan_.ranks) : std::vector<CpuSet>{};
    for (int rank = 0; rank < plan_.ranks; ++rank) {
      set_variable("RINGWAY_RANK", std::to_string(rank));
      const pid_t child = spawn(SIGKILL, [&] {
        if (!shares.empty()) run_on(shares[rank]);
        if (rank > 0 && std::freopen("/dev/null", "r", stdin) == nullptr)
          throw_errno("close the input");
        pthread_sigmask(SIG_SETMASK, &their_mask, nullptr);
        return body();
      });
      rank_of_process_[child] = rank;
    }
  }

  int watch() {
    while (!rank_of_process_.empty() && Clock::now() < kill_at_) {
      const siginfo_t info = next_signal(std::min(terminate_at_, kill_at_) - Clock::now());
      if (info.si_signo == kLauncherDied) break;
      if (info.si_signo == SIGCHLD) {
        reap(info.si_pid);
        reap(-1);
      } else if (info.si_signo != 0) {
        // One from anyone else, such as the terminal, went to the whole group of processes.
        pass_on(info.si_signo, /*ranks_have_it=*/info.si_pid != getppid());
      }
      if (Clock::now() >= terminate_at_) pass_on(SIGTERM, /*ranks_have_it=*/false);
    }
    if (rank_of_process_.empty()) return failure_.value_or(kDone);
    return failure_.value_or(128 + (ended_by_ == 0 ? SIGKILL : ended_by_));
  }

 private:
  void pass_on(int number, bool ranks_have_it) {
    for (const auto& [process, rank] : rank_of_process_) {
      if (!ranks_have_it) kill(process, number);
    }
    if (ended_by_ != 0 || std::ranges::count(kEndingSignals, number) == 0) return;
    ended_by_ = number;
    terminate_at_ = Deadline::max();
    kill_at_ = Clock::now() + plan_.grace;
  }

  void reap(pid_t which) {
    int status = 0;
    for (pid_t process = 0; (process = waitpid(which, &status, WNOHANG)) > 0;) {
      const auto entry = rank_of_process_.extract(process);
      if (!entry || status == 0) continue;
      if (ended_by_ == 0 && (!failure_ || plan_.keep_going)) report(entry.mapped(), status);
      if (failure_) continue;
      failure_ = exit_status(status);
      if (ended_by_ == 0 && !plan_.keep_going) terminate_at_ = Clock::now() + kNotice;
    }
  }

  static void report(int rank, int status) {
    // Wrong usage has been explained by the rank itself.
    if (WIFSIGNALED(status)) {
      complain(fmt::format("rank {} was ended by signal {} ({})", rank, WTERMSIG(status),
                           strsignal(WTERMSIG(status))));  // NOLINT(concurrency-mt-unsafe)
    } else if (WEXITSTATUS(status) != kWrongUsage) {
      complain(fmt::format("rank {} exited with status {}", rank, WEXITSTATUS(status)));
    }
  }

  const Launch& plan_;
  os::FileDescriptor port_ =
      os::bind_to(os::Address::loopback());  // Kept from other programs, for rank 0.
  std::map<pid_t, int> rank_of_process_;
  std::optional<int> failure_;
  int ended_by_ = 0;
  Deadline terminate_at_ = Deadline::max();
  Deadline kill_at_ = Deadline::max();
};

}  // namespace

int launch(const Launch& plan, const std::function<int()>& rank_body) {
  const sigset_t watched = watched_signals();
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &watched, &before);
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, there would be no status to wait for.

  const pid_t warden = spawn(kLauncherDied, [&] {
    Warden self(plan);
    self.start_ranks(before, rank_body);
    return self.watch();
  });
  int status = 0;
  while (waitpid(warden, &status, WNOHANG) == 0) {
    const siginfo_t info = next_signal(1h);
    const bool from_terminal = info.si_code == SI_KERNEL && info.si_signo != SIGHUP;
    if (info.si_signo != 0 && info.si_signo != SIGCHLD && !from_terminal)
      kill(warden, info.si_signo);
  }
  return exit_status(status);
}

}  // namespace ringway::cli

#include "cli/launcher.hpp"

#include <algorithm>
#include <cstdio>
#include <map>
#include <optional>
#include <vector>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "cli/cpu_binding.hpp"
#include "cli/exit_status.hpp"
#include "os/affinity.hpp"
#include "os/process.hpp"
#include "os/signals.hpp"
#include "os/socket.hpp"
#include "transport/keys.hpp"

namespace ringway::cli {
namespace {

/// The supervisor receives this signal, which has no other use here, when the launcher dies.
constexpr os::Signal kLauncherDied = os::Signal::power_failure;
/// After a rank fails, the others have this long to detect the failure and report it.
constexpr Duration kTimeToReport = std::chrono::seconds{2};

/// Both the launcher and the supervisor block these signals and wait for them.
os::SignalSet watched_signals() {
  using enum os::Signal;
  return {interrupt, terminate, hangup, quit, user1, user2, child_ended, kLauncherDied};
}

/// The user-defined signals are forwarded to the ranks too, but do not end the job.
bool ends_the_job(os::Signal signal) {
  return signal != os::Signal::user1 && signal != os::Signal::user2;
}

/// A shell reports a process that a signal ended with this status.
int shell_status(os::Signal signal) { return 128 + static_cast<int>(signal); }

int shell_status(const os::EndedChild& child) {
  return child.signal ? shell_status(*child.signal) : child.exit_code;
}

class Supervisor {
 public:
  explicit Supervisor(const LaunchOptions& options) : options_(options) { os::become_subreaper(); }
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor() {
    status_of([] {
      os::kill_descendants();
      return kDone;
    });
  }

  /// Each rank runs `body` with the signal mask `rank_mask`.
  void start_ranks(const os::SignalSet& rank_mask, const std::function<int()>& body) {
    os::set_variable("RINGWAY_ADDRESS", os::Address::local_end(root_port_).text());
    os::set_variable("RINGWAY_RUN_ID", transport::random_token());
    if (!environment_variable("RINGWAY_SECRET"))
      os::set_variable("RINGWAY_SECRET", transport::random_token());
    os::set_variable("RINGWAY_SIZE", std::to_string(options_.ranks));
    std::vector<std::vector<int>> cpu_sets;
    if (options_.bind) cpu_sets = distribute_cpus(options_.ranks);
    for (int rank = 0; rank < options_.ranks; ++rank) {
      os::set_variable("RINGWAY_RANK", std::to_string(rank));
      const auto run_rank = [&] {
        if (options_.bind) os::bind_to_cpus(cpu_sets[rank]);
        if (rank > 0 && std::freopen("/dev/null", "r", stdin) == nullptr) {
          throw_errno("redirect standard input to /dev/null");
        }
        rank_mask.set_as_mask();
        return body();
      };
      rank_of_process_[os::spawn(os::Signal::kill, [&] { return status_of(run_rank); })] = rank;
    }
  }

  /// Returns the job's exit status once all ranks have ended, or once they must be killed.
  int supervise() {
    const os::SignalSet watched = watched_signals();
    while (!rank_of_process_.empty() && Clock::now() < kill_at_) {
      const auto received = watched.wait(std::min(terminate_at_, kill_at_) - Clock::now());
      if (received && received->signal == kLauncherDied) break;
      if (received && received->signal == os::Signal::child_ended) {
        // The signal names the child that ended first, whose status must be the job's.
        reap(received->sender);
        reap(os::kAnyChild);
      } else if (received) {
        // A signal that the launcher did not forward went to the whole process group, as the
        // terminal's signals do.
        forward(received->signal, /*ranks_have_it=*/received->sender != os::parent_process_id());
      }
      if (Clock::now() >= terminate_at_) forward(os::Signal::terminate, /*ranks_have_it=*/false);
    }
    if (rank_of_process_.empty()) return failure_.value_or(kDone);
    return failure_.value_or(shell_status(ended_by_.value_or(os::Signal::kill)));
  }

 private:
  void forward(os::Signal signal, bool ranks_have_it) {
    for (const auto& [process, rank] : rank_of_process_) {
      if (!ranks_have_it) os::send_signal(process, signal);
    }
    if (ended_by_ || !ends_the_job(signal)) return;
    ended_by_ = signal;
    terminate_at_ = Deadline::max();
    kill_at_ = Clock::now() + options_.grace;
  }

  void reap(os::ProcessId which) {
    while (const std::optional<os::EndedChild> child = os::reap(which)) {
      const auto entry = rank_of_process_.extract(child->process);
      if (!entry || shell_status(*child) == kDone) continue;
      if (!ended_by_ && (!failure_ || options_.keep_going)) report(entry.mapped(), *child);
      if (failure_) continue;
      failure_ = shell_status(*child);
      if (!ended_by_ && !options_.keep_going) terminate_at_ = Clock::now() + kTimeToReport;
    }
  }

  static void report(int rank, const os::EndedChild& child) {
    if (child.signal) {
      complain(fmt::format("rank {} was ended by {}", rank, os::describe(*child.signal)));
    } else if (child.exit_code != kWrongUsage) {  // The rank itself has explained wrong usage.
      complain(fmt::format("rank {} exited with status {}", rank, child.exit_code));
    }
  }

  const LaunchOptions& options_;
  /// This socket keeps other programs from taking the port at which rank 0 will listen.
  os::FileDescriptor root_port_ = os::bind_to(os::Address::loopback());
  std::map<os::ProcessId, int> rank_of_process_;  // It holds the ranks that still run.
  std::optional<int> failure_;                    // This is the status of the first failed rank.
  std::optional<os::Signal> ended_by_;            // This signal first asked the ranks to end.
  Deadline terminate_at_ = Deadline::max();
  Deadline kill_at_ = Deadline::max();
};

}  // namespace

int launch(const LaunchOptions& options, const std::function<int()>& rank_body) {
  const os::SignalSet watched = watched_signals();
  const os::SignalSet original_mask = watched.block();
  // If this signal were ignored, children would leave no exit status to reap.
  os::restore_default_action(os::Signal::child_ended);

  const os::ProcessId supervisor = os::spawn(kLauncherDied, [&] {
    return status_of([&] {
      Supervisor self(options);
      self.start_ranks(original_mask, rank_body);
      return self.supervise();
    });
  });
  for (;;) {
    if (const auto ended = os::reap(supervisor)) return shell_status(*ended);
    const auto received = watched.wait(Duration::max());
    if (!received || received->signal == os::Signal::child_ended) continue;
    // The terminal signals the whole process group, but a hang-up may reach only this process.
    const bool reached_group = received->from_kernel && received->signal != os::Signal::hangup;
    if (!reached_group) os::send_signal(supervisor, received->signal);
  }
}

}  // namespace ringway::cli

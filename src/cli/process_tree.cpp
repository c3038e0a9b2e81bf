#include "cli/process_tree.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <sstream>

#include "cli/exit_status.hpp"
#include "os/process.hpp"

namespace ringway::cli {
namespace {

/// Returns how many it could signal. A child's id cannot be reused before it has been reaped.
int kill_children() {
  int killed = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    pid_t process = 0;
    std::istringstream(entry.path().filename()) >> process;
    if (process > 0 && os::parent_of(process) == getpid() && kill(process, SIGKILL) == 0) ++killed;
  }
  return killed;
}

}  // namespace

void kill_descendants() noexcept {
  status_of([] {
    // The orphans of one generation are the children of the next round.
    while (waitpid(-1, nullptr, WNOHANG) >= 0) {
      int killed = kill_children();
      if (killed == 0) break;
      for (; killed > 0; --killed) waitpid(-1, nullptr, 0);
    }
    return kDone;
  });
}

}  // namespace ringway::cli

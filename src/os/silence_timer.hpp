// Decides when the host at the other end of a TCP connection has stopped answering.
//
// The kernel's own timeout cannot do that. It counts from the last packet that arrived, which may
// be long before a stall began, and it gives up without a last try. So it ends connections whose
// stall was shorter than the timeout. Here the kernel only keeps trying, and the timer watches its
// tries. A host is silent once several tries in a row have had no answer, and the first and the
// last of them were a whole timeout apart.
#pragma once

#include <cstdint>
#include <optional>

#include "base/units.hpp"
#include "os/file_descriptor.hpp"

namespace ringway::os {

class SilenceTimer {
 public:
  /// The owner of a timer calls `has_expired` about this often.
  static constexpr Duration kInterval = std::chrono::milliseconds{100};

  /// This timer never expires.
  SilenceTimer() = default;
  /// Makes the kernel probe the connection while it is idle. It may still be connecting.
  SilenceTimer(const FileDescriptor& socket, Duration timeout);

  /// The socket must still be open. More frequent calls cost no system call.
  bool has_expired();
  /// Returns true if any packet had arrived at the latest check.
  [[nodiscard]] bool has_heard() const { return packets_received_ > 0; }
  /// Takes over from the timer of an earlier attempt to connect, which had no answer.
  void continue_after(const SilenceTimer& earlier) {
    first_unanswered_ = earlier.first_unanswered_;
    unanswered_ += earlier.unanswered_;
  }

 private:
  int socket_ = -1;
  Duration timeout_{};
  Deadline last_check_ = Clock::now();
  std::uint32_t packets_received_ = 0;
  int tries_ = 0;  // This is the kernel's count of its probes and retransmissions.
  int unanswered_ = 0;
  Deadline first_unanswered_ = last_check_;
  std::optional<Deadline> expiry_;
};

/// Probes the connection only rarely, so that firewalls do not forget it while it is idle. This
/// undoes the settings of a `SilenceTimer`.
void keep_alive(const FileDescriptor& socket);

}  // namespace ringway::os

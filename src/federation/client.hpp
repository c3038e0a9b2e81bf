// A party's side of the protocol in federation/protocol.hpp.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "bootstrap/settings.hpp"
#include "federation/protocol.hpp"
#include "transport/framed_socket.hpp"

namespace ringway::federation {

/// A party's connection to the coordinator. After a failure, every call throws the same error.
class Client {
 public:
  /// Returns when all parties have joined.
  explicit Client(const bootstrap::Settings& settings);

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] const std::vector<std::string>& parties() const { return parties_; }

  /// Makes one call: sends the request and `input`, and passes the chunks of the result to
  /// `consume` in order. A part of the result never arrives before the same part of the input has
  /// been read, so the call may be in place.
  void exchange(bootstrap::Json request, ByteView input,
                const std::function<void(ByteView)>& consume);
  /// Ends the current call and tells the coordinator. Any thread may call this function.
  void abort(std::string_view reason);

 private:
  void join(Deadline deadline);
  void transfer(ByteView input, const std::function<void(ByteView)>& consume);
  void wait(Deadline deadline);
  [[nodiscard]] Error abort_error() const;

  std::string address_;
  Duration timeout_;
  int rank_ = 0;
  std::vector<std::string> parties_;
  os::WakeupFd wakeup_;
  std::atomic<bool> is_aborting_ = false;

  // The mutex is held for a whole exchange. It is recursive because the interruption of a wait may
  // call `abort` on the same thread.
  std::recursive_mutex mutex_;
  std::optional<Error> failure_;
  transport::FramedSocket connection_{os::FileDescriptor()};
};

}  // namespace ringway::federation

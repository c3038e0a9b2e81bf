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

/// A party's connection to the coordinator. Its first failure stands for good.
class Client {
 public:
  /// Returns when all parties have joined.
  explicit Client(const bootstrap::Settings& settings);

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] const std::vector<std::string>& parties() const { return parties_; }

  /// One call: sends the request and `input`, and hands the result to `take` in order. A part of
  /// the result never comes before the same part of the input has been read.
  void exchange(bootstrap::Json request, ByteView input, const std::function<void(ByteView)>& take);
  /// Safe from any thread.
  void abort(std::string_view reason);

 private:
  void join(Deadline deadline);
  void converse(ByteView input, const std::function<void(ByteView)>& take);
  void wait(Deadline deadline);
  [[nodiscard]] Error aborted() const;

  std::string address_;
  Duration timeout_;
  int rank_ = 0;
  std::vector<std::string> parties_;
  os::WakeupFd wakeup_;
  std::atomic<bool> is_aborting_ = false;

  std::recursive_mutex mutex_;  // Held for a whole exchange, whose interruption may abort.
  std::optional<Error> failure_;
  transport::FramedSocket link_{os::FileDescriptor()};
};

}  // namespace ringway::federation

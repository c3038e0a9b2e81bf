// This header defines what this rank is doing, kept so that the service thread can answer the
// queries of peers.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>

#include "base/units.hpp"
#include "control/call_log.hpp"
#include "control/call_status.hpp"

namespace ringway::control {

/// All functions are thread-safe. Only calls that have waited for a while record anything here.
class LocalStatus {
 public:
  explicit LocalStatus(const CallLog& log) : log_(log) {}

  /// Records that this rank waits because of the rank `held_up_by`. The record expires, so a
  /// waiting rank must repeat it.
  void record_waiting(int held_up_by);
  void record_stage(std::uint32_t sequence, Stage stage);

  [[nodiscard]] CallStatus about(std::uint32_t sequence) const;

 private:
  const CallLog& log_;
  mutable std::mutex mutex_;
  int held_up_by_ = -1;
  Deadline last_waited_{};
  std::map<std::uint32_t, Stage> stages_;  // It holds only the calls whose stage is not `done`.
};

}  // namespace ringway::control

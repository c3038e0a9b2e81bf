#pragma once

#include <functional>
#include <future>
#include <mutex>
#include <thread>

#include "gpu/device.hpp"
#include "gpu/nccl_api.hpp"

namespace ringway::gpu::nccl {

/// A non-blocking NCCL communicator. It lets one thread at a time into NCCL, so any thread may poll
/// or abort it. After each call, poll `is_ready` before the next, whatever that call returned.
class Comm {
 public:
  using Call = std::function<Result(const Api& api, Handle handle)>;

  Comm(const Api& api, const Device& device);
  Comm(const Comm&) = delete;
  Comm& operator=(const Comm&) = delete;
  ~Comm() { abort(); }

  [[nodiscard]] const Api& api() const { return api_; }

  void init(int rank, int ranks, const UniqueId& id);
  /// NCCL writes to `child` later, so that must exist until this one is ready or aborted.
  void split(int color, int key, Comm& child);
  void call(const Call& call);
  /// Throws if it has failed.
  [[nodiscard]] bool is_ready();

  /// Ends its kernels. It needs no other rank.
  void abort() noexcept { end(api_.abort); }
  /// After finalizing.
  void destroy() noexcept { end(api_.destroy); }

 private:
  void end(Result (*how)(Handle)) noexcept;

  Api api_;
  Config config_;
  std::mutex mutex_;
  Handle handle_ = nullptr;
  std::promise<std::function<void()>> ending_;
  std::future<void> ended_;
  std::thread ender_;
};

}  // namespace ringway::gpu::nccl

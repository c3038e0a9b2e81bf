#include "gpu/nccl_comm.hpp"

#include <utility>

#include "base/errors.hpp"
#include "os/thread.hpp"

namespace ringway::gpu::nccl {
namespace {

/// NCCL stops its kernels at once, but then waits for all that is before them in their streams.
constexpr std::chrono::seconds kMaxEndLength{5};

}  // namespace

/// Ending can block, so a thread does it. That needs the GPU current, or NCCL would make a context
/// on GPU 0, and sees to it now, since CUDA may be blocked until the abort.
Comm::Comm(const Api& api, const Device& device) : api_(api) {
  const auto ready = std::make_shared<std::promise<void>>();
  const auto ended = std::make_shared<std::promise<void>>();
  const std::future<void> is_ready = ready->get_future();
  ended_ = ended->get_future();
  ender_ = os::start_thread("ringway-nccl", [=, &device, ending = ending_.get_future().share()] {
    device.make_current();
    ready->set_value();
    ending.get()();
    ended->set_value();
  });
  is_ready.wait();
}

void Comm::init(int rank, int ranks, const UniqueId& id) {
  const std::scoped_lock lock(mutex_);
  api_.check(api_.init(&handle_, ranks, id, rank, &config_));
}

void Comm::split(int color, int key, Comm& child) {
  call([&](const Api& api, Handle handle) {
    return api.split(handle, color, key, &child.handle_, &child.config_);
  });
}

void Comm::call(const Call& call) {
  const std::scoped_lock lock(mutex_);
  if (handle_ == nullptr) throw Error(ErrorCode::aborted, "NCCL has been aborted");
  api_.check(call(api_, handle_));
}

bool Comm::is_ready() {
  Result state = kSuccess;
  call([&](const Api& api, Handle handle) {
    api.check(api.async_error(handle, &state));
    return state;
  });
  return state == kSuccess;
}

void Comm::end(Result (*how)(Handle)) noexcept {
  const std::scoped_lock lock(mutex_);
  if (!ender_.joinable()) return;
  ending_.set_value([how, handle = std::exchange(handle_, nullptr)] {
    if (handle != nullptr) how(handle);
  });
  ended_.wait_for(kMaxEndLength) == std::future_status::ready ? ender_.join() : ender_.detach();
}

}  // namespace ringway::gpu::nccl

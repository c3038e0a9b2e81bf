#include "gpu/nccl_comm.hpp"

#include <future>
#include <utility>

#include "base/errors.hpp"
#include "base/thread.hpp"

namespace ringway::gpu::nccl {
namespace {

/// NCCL stops its kernels at once, but then waits for all that is before them in their streams.
constexpr std::chrono::seconds kLongestEnd{5};

}  // namespace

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
  Handle handle = std::exchange(handle_, nullptr);
  if (handle == nullptr) return;
  try {
    const auto ended = std::make_shared<std::promise<Result>>();
    const std::future<Result> result = ended->get_future();
    std::thread thread = start_thread("ringway-nccl", [=] { ended->set_value(how(handle)); });
    result.wait_for(kLongestEnd) == std::future_status::ready ? thread.join() : thread.detach();
  } catch (const std::exception&) {
    how(handle);  // There was no thread to be had.
  }
}

}  // namespace ringway::gpu::nccl

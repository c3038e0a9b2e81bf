#include "cli/gpu_mirror.hpp"

#include "base/elements.hpp"

namespace ringway::cli {

void GpuMirror::start(Communicator& world) {
  int turn = 0;
  for (int rank = 0; rank < world.rank(); ++rank) {
    turn += world.host(rank) == world.host(world.rank()) ? 1 : 0;
  }
  try {
    gpu::open_device(turn);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;  // That one, the next call tells all ranks.
  }
  world.broadcast({}, 0, Stream{});
}

GpuMirror::GpuMirror(std::span<std::byte> host) : host_(host.data()) {
  memory_.resize(host.size());
}

View GpuMirror::counterpart(View view) const {
  return {memory_.data() + (static_cast<std::byte*>(view.data) - host_), view.count, view.type};
}

void GpuMirror::upload(View view) const {
  device_->copy_and_wait(counterpart(view).data, view.data, view.count * size_of(view.type),
                         stream_);
}

void GpuMirror::download(View view) const {
  device_->copy_and_wait(view.data, counterpart(view).data, view.count * size_of(view.type),
                         stream_);
}

}  // namespace ringway::cli

#include "cli/gpu_mirror.hpp"

#include "base/elements.hpp"

namespace ringway::cli {

void GpuMirror::start(Communicator& world) {
  int local_rank = 0;
  for (int rank = 0; rank < world.rank(); ++rank) {
    local_rank += world.host(rank) == world.host(world.rank()) ? 1 : 0;
  }
  try {
    gpu::open_device(local_rank);
  } catch (const Error& error) {
    // The broadcast below reports a missing GPU to all ranks.
    if (error.code() != ErrorCode::unsupported) throw;
  }
  world.broadcast({}, 0, Stream{});
}

GpuMirror::GpuMirror(std::span<std::byte> host) : host_(host.data()) {
  memory_.resize(host.size());
}

View GpuMirror::on_device(View view) const {
  return {memory_.data() + (static_cast<std::byte*>(view.data) - host_), view.count, view.type};
}

void GpuMirror::upload(View view) const {
  device_->copy_and_wait(on_device(view).data, view.data, view.count * size_of(view.type), stream_);
}

void GpuMirror::download(View view) const {
  device_->copy_and_wait(view.data, on_device(view).data, view.count * size_of(view.type), stream_);
}

}  // namespace ringway::cli

// The overloads of `Communicator`'s calls that take a stream, and the choice of their `Group`.
#include "gpu/nccl_group.hpp"

namespace ringway {

using gpu::Group;

std::unique_ptr<api::DeviceExtension> api::DeviceExtension::create(engine::Backend& backend,
                                                                   const Options& options) {
  if (backend.offloader() == nullptr) return gpu::make_staged_group(backend);
  return std::make_unique<gpu::NcclGroup>(backend, gpu::nccl::library_file(options));
}

/// Every extension is a `Group`, because only the function above and groups themselves make them.
Group& Group::of(Communicator& world) {
  return static_cast<Group&>(*Internals::of(world).extension);
}

const std::shared_ptr<gpu::Device>& Group::device() {
  if (!device_) device_ = open_device();
  return device_;
}

void Communicator::all_reduce(View data, Op op, Stream stream) {
  all_reduce(data, data, op, stream);
}
Pending Communicator::start_all_reduce(View data, Op op, Stream stream) {
  return start_all_reduce(data, data, op, stream);
}

void Communicator::all_reduce(ConstView in, View out, Op op, Stream stream) {
  Group::of(*this).run({Collective::all_reduce, in, out, op}, stream);
}
Pending Communicator::start_all_reduce(ConstView in, View out, Op op, Stream stream) {
  return state_->pending(Group::of(*this).start({Collective::all_reduce, in, out, op}, stream));
}

void Communicator::reduce_scatter(ConstView in, View out, Op op, Stream stream) {
  Group::of(*this).run({Collective::reduce_scatter, in, out, op}, stream);
}
Pending Communicator::start_reduce_scatter(ConstView in, View out, Op op, Stream stream) {
  return state_->pending(Group::of(*this).start({Collective::reduce_scatter, in, out, op}, stream));
}

void Communicator::all_gather(ConstView in, View out, Stream stream) {
  Group::of(*this).run({Collective::all_gather, in, out}, stream);
}
Pending Communicator::start_all_gather(ConstView in, View out, Stream stream) {
  return state_->pending(Group::of(*this).start({Collective::all_gather, in, out}, stream));
}

void Communicator::broadcast(View data, int root, Stream stream) {
  Group::of(*this).run({Collective::broadcast, data, data, Op::sum, root}, stream);
}
Pending Communicator::start_broadcast(View data, int root, Stream stream) {
  return state_->pending(
      Group::of(*this).start({Collective::broadcast, data, data, Op::sum, root}, stream));
}

void Communicator::all_reduce_v(ByteView payload, DeviceBytes& result, const DeviceMerge& merge,
                                Stream stream, std::string_view name) {
  Group::of(*this).all_reduce_v(payload, result, merge, name, stream);
}

}  // namespace ringway

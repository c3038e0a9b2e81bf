// A communicator's calls on device memory.
//
// `NcclGroup` runs them through NCCL. A federation's party instead stages them through host memory.
#pragma once

#include <memory>

#include "api/communicator_state.hpp"
#include "gpu/device.hpp"

namespace ringway::gpu {

class Group : public api::DeviceExtension {
 public:
  static Group& of(Communicator& world);

  /// Returns this rank's GPU. The first call opens the current GPU, which the group then keeps.
  const std::shared_ptr<Device>& device();

  virtual void run(const call::Call& call, Stream stream) = 0;
  virtual std::shared_ptr<engine::Completion> start(const call::Call& call, Stream stream) = 0;
  virtual void all_reduce_v(ByteView payload, DeviceBytes& result, const DeviceMerge& merge,
                            std::string_view name, Stream stream) = 0;

 protected:
  explicit Group(std::shared_ptr<Device> device) : device_(std::move(device)) {}

 private:
  std::shared_ptr<Device> device_;
};

/// Returns the group of a federation's party, which copies device data through host memory.
std::unique_ptr<Group> make_staged_group(engine::Backend& party);

}  // namespace ringway::gpu

#pragma once

#include <memory>

#include "api/communicator_state.hpp"
#include "gpu/device.hpp"

namespace ringway::gpu {

/// A communicator's calls on device memory.
class Group : public api::DeviceExtension {
 public:
  static Group& of(Communicator& world);

  /// This rank's GPU, from now on.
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

/// For a party of a federation, whose payloads go through the host.
std::unique_ptr<Group> make_staged_group(engine::Backend& party);

}  // namespace ringway::gpu

#include "gpu/device.hpp"

#include "base/errors.hpp"
#include "base/text.hpp"
#include "os/module.hpp"

namespace ringway {

std::shared_ptr<gpu::Device> gpu::open_device(std::optional<int> local_rank) {
  void* entry = nullptr;
  try {
    entry =
        os::load_symbol(environment_variable("RINGWAY_GPU_MODULE").value_or(RINGWAY_CUDA_MODULE),
                        "ringway_open_device");
  } catch (const Error& error) {
    throw Error(error.code(),
                fmt::format("there is no GPU module, which is built only where nvcc is found ({})",
                            error.what()));
  }
  const auto open = reinterpret_cast<decltype(&ringway_open_device)>(entry);
  return std::shared_ptr<Device>(open(local_rank.value_or(-1)));
}

struct DeviceBytes::State {
  std::shared_ptr<gpu::Device> device = gpu::open_device();
  std::shared_ptr<void> memory;
  std::size_t capacity = 0;
  std::size_t size = 0;
};

DeviceBytes::DeviceBytes() noexcept = default;
DeviceBytes::DeviceBytes(DeviceBytes&& other) noexcept = default;
DeviceBytes& DeviceBytes::operator=(DeviceBytes&& other) noexcept = default;
DeviceBytes::~DeviceBytes() = default;

std::byte* DeviceBytes::data() const noexcept {
  return state_ ? static_cast<std::byte*>(state_->memory.get()) : nullptr;
}

std::size_t DeviceBytes::size() const noexcept { return state_ ? state_->size : 0; }

void DeviceBytes::resize(std::size_t bytes) {
  if (!state_ && bytes == 0) return;
  if (!state_) state_ = std::make_unique<State>();
  if (bytes > state_->capacity) {
    // Freeing waits for the whole GPU, so the capacity grows geometrically to make that rare.
    const std::size_t capacity = std::max(bytes, state_->capacity + (state_->capacity / 2));
    gpu::Device& device = *state_->device;
    state_->memory.reset(device.allocate(capacity), [&device](void* old) { device.release(old); });
    state_->capacity = capacity;
  }
  state_->size = bytes;
}

}  // namespace ringway

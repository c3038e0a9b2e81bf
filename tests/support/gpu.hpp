// Helpers for tests that run on the host, on test doubles of a GPU and of NCCL, or on a real GPU.
#pragma once

#include <cstring>

#include "gpu/array.hpp"
#include "support/job.hpp"

namespace ringway::test {

enum class Place { host, emulated, cuda };

std::ostream& operator<<(std::ostream& stream, Place place);

/// Makes this process load either the test doubles or the real libraries. Without a GPU,
/// `Place::cuda` skips the test, unless RINGWAY_TEST_GPU is set. A process that has used a real GPU
/// cannot fork ranks that do.
void choose(Place place);

void set_variable(const char* name, const std::string& value);

class OnPlace : public testing::TestWithParam<Place> {
 protected:
  void SetUp() override { choose(GetParam()); }
};

inline auto all_places() { return testing::Values(Place::host, Place::emulated, Place::cuda); }
inline auto gpu_places() { return testing::Values(Place::emulated, Place::cuda); }

/// A GPU and a stream of its own.
class Gpu {
 public:
  [[nodiscard]] Stream stream() const { return stream_; }
  [[nodiscard]] gpu::Device& device() const { return *device_; }

  /// Copies `bytes` to `offset` in a new device buffer.
  [[nodiscard]] DeviceBytes upload(ByteView bytes, std::size_t offset = 0) const;
  [[nodiscard]] Bytes download(ByteView bytes) const {
    return gpu::download({device_.get(), stream_}, bytes);
  }
  /// Calls `use` with a device copy of the table. The copy keeps any misalignment and invalid
  /// fields.
  void with_copy(const Table& table, const std::function<void(const Table&)>& use) const;
  /// Returns a merge that puts `left` and then `right` in `out`, between the two `brackets` if
  /// there are any.
  [[nodiscard]] DeviceMerge joining(ByteView brackets = {}) const;

 private:
  std::shared_ptr<gpu::Device> device_ = gpu::open_device();
  Stream stream_ = device_->own_stream();
};

/// Values in device memory.
template <class T>
class OnGpu {
 public:
  OnGpu(const Gpu& gpu, const std::vector<T>& values)
      : gpu_(gpu), bytes_(gpu.upload(std::as_bytes(std::span{values}))) {}

  [[nodiscard]] std::span<T> span() const {
    return {reinterpret_cast<T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }
  [[nodiscard]] std::vector<T> values() const {
    std::vector<T> all(span().size());
    std::ranges::copy(gpu_.download(bytes_.view()), std::as_writable_bytes(std::span{all}).begin());
    return all;
  }

 private:
  const Gpu& gpu_;
  DeviceBytes bytes_;
};

using GpuBody = std::function<void(Communicator& world, const Gpu& gpu)>;

/// Runs each rank as a process, and expects all to succeed but `victim`. The ranks may share one
/// GPU.
void run_on_gpus(const Job& job, const GpuBody& body, int victim = -1);

}  // namespace ringway::test

// An owning array in device memory, allocated and freed in stream order.
#pragma once

#include <utility>
#include <vector>

#include "gpu/device.hpp"

namespace ringway::gpu {

/// A GPU and one of its streams.
struct Queue {
  Device* device = nullptr;
  Stream stream = nullptr;
};

/// Device memory for the work of one queue. It may be destroyed as soon as that work is queued.
template <class T>
class Array {
 public:
  Array() = default;
  Array(Queue queue, std::size_t size)
      : queue_(queue),
        data_(size == 0
                  ? nullptr
                  : static_cast<T*>(queue.device->allocate_async(size * sizeof(T), queue.stream))),
        size_(size) {}
  /// Copies as many leading values of `other` as fit.
  Array(Queue queue, std::size_t size, const Array& other) : Array(queue, size) {
    const std::size_t common = size < other.size_ ? size : other.size_;
    if (common > 0) queue.device->copy(data_, other.data_, common * sizeof(T), queue.stream);
  }
  Array(Array&& other) noexcept { swap(other); }
  Array& operator=(Array other) noexcept {
    swap(other);
    return *this;
  }
  ~Array() {
    if (data_ != nullptr) queue_.device->release_async(data_, queue_.stream);
  }

  [[nodiscard]] T* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  void truncate(std::size_t size) { size_ = size; }

  /// Copies one value to the host, and so waits for the queue.
  [[nodiscard]] T fetch(std::size_t index = 0) const {
    T value{};
    queue_.device->copy_and_wait(&value, data_ + index, sizeof value, queue_.stream);
    return value;
  }

  /// Fills `values` with the values from index `first` on, and so waits for the queue.
  void fetch(std::size_t first, std::vector<T>& values) const {
    queue_.device->copy_and_wait(values.data(), data_ + first, values.size() * sizeof(T),
                                 queue_.stream);
  }

  void swap(Array& other) noexcept {
    std::swap(queue_, other.queue_);
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
  }

 private:
  Queue queue_;
  T* data_ = nullptr;
  std::size_t size_ = 0;
};

inline Bytes download(Queue queue, ByteView bytes) {
  Bytes copy(bytes.size());
  if (!copy.empty())
    queue.device->copy_and_wait(copy.data(), bytes.data(), copy.size(), queue.stream);
  return copy;
}

}  // namespace ringway::gpu

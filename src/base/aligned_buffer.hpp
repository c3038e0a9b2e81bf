// Memory that starts at a cache line and only grows, so that a repeated call allocates nothing.
#pragma once

#include <cstddef>
#include <memory>
#include <new>

#include "base/units.hpp"

namespace ringway {

class AlignedBuffer {
 public:
  /// Returns room for `bytes`. The contents are lost if the buffer has to grow. New memory is not
  /// initialized, so a page costs nothing until it is used.
  std::byte* reserve(std::size_t bytes) {
    if (size_ < bytes) [[unlikely]] {
      memory_.reset(static_cast<std::byte*>(::operator new(bytes, kAlignment)));
      size_ = bytes;
    }
    return memory_.get();
  }
  [[nodiscard]] std::byte* data() const { return memory_.get(); }

 private:
  static constexpr std::align_val_t kAlignment{kCacheLine};

  struct Release {
    void operator()(std::byte* memory) const { ::operator delete(memory, kAlignment); }
  };

  std::unique_ptr<std::byte, Release> memory_;
  std::size_t size_ = 0;
};

}  // namespace ringway

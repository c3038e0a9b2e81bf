#pragma once

#include <atomic>
#include <functional>
#include <string_view>
#include <utility>

namespace ringway::os {

/// Remembers the process that made it. A forked child must leave its parent's threads, connections
/// and shared memory alone.
class ProcessMark {
 public:
  [[nodiscard]] bool forked_since() const {
    return forks_.load(std::memory_order_relaxed) != forks_at_birth_;
  }

 private:
  friend class FileDescriptor;
  static inline std::atomic<unsigned> forks_{0};  // NOLINT(readability-identifier-naming)
  unsigned forks_at_birth_ = forks_.load(std::memory_order_relaxed);
};

/// An owned descriptor that is also closed in a forked child, which would otherwise keep a dead
/// rank's connections alive.
class FileDescriptor {
 public:
  FileDescriptor() = default;
  /// Takes what `open` returns, with no fork in between. A negative result leaves it empty.
  explicit FileDescriptor(const std::function<int()>& open);
  /// The same, but a negative result throws "cannot <action>".
  FileDescriptor(std::string_view action, const std::function<int()>& open);
  FileDescriptor(FileDescriptor&& other) noexcept
      : number_(std::exchange(other.number_, -1)), process_(other.process_) {}
  FileDescriptor& operator=(FileDescriptor other) noexcept {
    std::swap(number_, other.number_);
    std::swap(process_, other.process_);
    return *this;
  }
  ~FileDescriptor();

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  struct Registry;
  int number_ = -1;
  ProcessMark process_;
};

}  // namespace ringway::os

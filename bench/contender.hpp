// What the timing loop needs of a library. Each program links the loop with one `join`.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace race {

using Input = std::span<const float>;
using Output = std::span<float>;

class Contender {
 public:
  Contender() = default;
  Contender(const Contender&) = delete;
  Contender& operator=(const Contender&) = delete;
  virtual ~Contender() = default;

  [[nodiscard]] virtual std::string version() const = 0;
  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;

  virtual void barrier() = 0;
  virtual void all_reduce(Input in, Output out) = 0;
  virtual void reduce_scatter(Input in, Output out) = 0;
  virtual void all_gather(Input in, Output out) = 0;
  /// From rank 0.
  virtual void broadcast(Output data) = 0;

  /// A buffer of the library's own kind, if it has one. It lasts as long as the contender.
  virtual Output allocate(std::size_t /*count*/) { return {}; }
};

/// `folder` is an empty one that all ranks can write to.
std::unique_ptr<Contender> join(const std::string& folder);

}  // namespace race

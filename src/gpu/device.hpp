// All that the library needs of a GPU. The CUDA module provides it, and so does a test double.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include <ringway/device.hpp>
#include <ringway/quantiles.hpp>

namespace ringway::sketch {
struct Summary;
}

namespace ringway::gpu {

/// Tells whether a point in a stream has been reached, and throws if the GPU has failed. It never
/// blocks, and any thread may ask.
using Mark = std::function<bool()>;

/// A sketch in device memory, which works in one stream. Its caller has checked all arguments. A
/// call that runs out of memory leaves it as it was.
class ResidentSketch {
 public:
  /// Returns device memory for that many bytes.
  using Place = std::function<std::byte*(std::size_t bytes)>;
  using Reader = std::function<void(const sketch::Summary& column)>;

  ResidentSketch() = default;
  ResidentSketch(const ResidentSketch&) = delete;
  ResidentSketch& operator=(const ResidentSketch&) = delete;
  virtual ~ResidentSketch() = default;

  [[nodiscard]] virtual std::unique_ptr<ResidentSketch> clone() const = 0;
  /// A copy in which no rows wait to fill a block.
  [[nodiscard]] virtual std::unique_ptr<ResidentSketch> completed() const = 0;
  [[nodiscard]] virtual std::size_t columns() const = 0;
  [[nodiscard]] virtual std::size_t most_entries() const = 0;

  virtual void add(const Table& batch) = 0;
  virtual void prune(std::size_t entries) = 0;
  // These three see nothing of the rows that wait: the first in `other`, the others in this one.
  virtual void merge(const ResidentSketch& other) = 0;
  /// Writes the columns from `first` up to `end` in the stored format.
  virtual void pack(std::size_t first, std::size_t end, const Place& place) const = 0;
  /// Brings each column in turn to the host, with its levels merged.
  virtual void read(const Reader& reader) const = 0;
};

struct Weighing {
  double total = 0;
  std::optional<std::size_t> wrong_row;  ///< The first whose weight is negative or not finite.
};

/// One GPU, which must be the current one. Whatever it makes keeps it alive.
class Device : public std::enable_shared_from_this<Device> {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  /// The same GPU, with another stream of its own.
  [[nodiscard]] virtual std::shared_ptr<Device> sibling() const = 0;
  /// As CUDA numbers them.
  [[nodiscard]] virtual int index() const = 0;
  /// For a new thread.
  virtual void make_current() const noexcept = 0;
  /// Throws unless this GPU is current and the stream is not being captured.
  virtual void check_usable(Stream stream) const = 0;

  virtual void* allocate(std::size_t bytes) = 0;
  /// Waits until the GPU is done with the memory.
  virtual void release(void* memory) noexcept = 0;
  /// Memory for use in one stream, from a pool that lasts at least as long as this object.
  virtual void* borrow(std::size_t bytes, Stream stream) = 0;
  virtual void give_back(void* memory, Stream stream) noexcept = 0;

  virtual void copy(void* to, const void* from, std::size_t bytes, Stream stream) = 0;
  /// Either side may be host memory.
  void copy_and_wait(void* to, const void* from, std::size_t bytes, Stream stream) {
    copy(to, from, bytes, stream);
    synchronize(stream);
  }

  /// A stream that waits for no other unless told to.
  virtual Stream own_stream() = 0;
  /// The later work of `stream` waits for the work so far of `other`.
  virtual void follow(Stream stream, Stream other) = 0;
  virtual Mark mark(Stream stream) = 0;
  virtual void synchronize(Stream stream) = 0;

  virtual Weighing weigh(ConstView weights, Stream stream) = 0;
  virtual std::unique_ptr<ResidentSketch> new_sketch(std::size_t columns, std::size_t bins,
                                                     Stream stream) = 0;
  /// `payload` is a valid sketch in device memory.
  virtual std::unique_ptr<ResidentSketch> unpack(ByteView payload, Stream stream) = 0;
};

/// Loads the module. With a `turn`, the GPU of that number modulo their count becomes current.
std::shared_ptr<Device> open_device(std::optional<int> turn = {});

}  // namespace ringway::gpu

/// The module's entry. A negative `turn` is none.
extern "C" RINGWAY_API ringway::gpu::Device* ringway_open_device(int turn);

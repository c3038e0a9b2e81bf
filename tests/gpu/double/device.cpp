// Stands in for the CUDA module, and runs the same sketch code in loops.
#include <algorithm>
#include <atomic>
#include <numeric>

#include "base/units.hpp"
#include "gpu/double/streams.hpp"
#include "gpu/sketch/level_sketch.hpp"

namespace ringway::gpu {
namespace {

void later(Stream stream, std::function<void()> work) {
  test::enqueue(stream, [work = std::move(work)] {
    work();
    return true;
  });
}

class HostEvent final : public Event {
 public:
  explicit HostEvent(Stream stream) {
    later(stream, [flag = flag_] { *flag = true; });
  }

  [[nodiscard]] bool has_happened() const override {
    test::pump();
    return *flag_;
  }

  void hold_up(Stream stream) const override {
    test::enqueue(stream, [flag = flag_] { return flag->load(); });
  }

 private:
  std::shared_ptr<std::atomic<bool>> flag_ = std::make_shared<std::atomic<bool>>();
};

class HostDevice final : public Device {
 public:
  void check_usable(Stream /*stream*/) const override {}

  void* allocate(std::size_t bytes) override {
    return test::map_device_memory(round_up(bytes, 256));
  }
  void release(void* memory) noexcept override {
    test::drain_all();
    test::unmap_device_memory(memory);
  }
  void* borrow(std::size_t bytes, Stream /*stream*/) override {
    return test::map_device_memory(bytes);
  }
  void give_back(void* memory, Stream stream) noexcept override {
    later(stream, [=] { test::unmap_device_memory(memory); });
  }

  void copy(void* to, const void* from, std::size_t bytes, Stream stream) override {
    later(stream, [=] { std::memcpy(to, from, bytes); });
  }
  void upload(void* to, const void* from, std::size_t bytes, Stream stream) override {
    copy(to, from, bytes, stream);
    synchronize(stream);
  }
  void download(void* to, const void* from, std::size_t bytes, Stream stream) override {
    upload(to, from, bytes, stream);
  }

  Stream own_stream() override { return reinterpret_cast<Stream>(this); }
  std::unique_ptr<Event> record(Stream stream) override {
    return std::make_unique<HostEvent>(stream);
  }
  void synchronize(Stream stream) override { test::drain(stream); }

  Weighing weigh(ConstView weights, Stream stream) override {
    return weigh_rows({this, stream}, weights);
  }
  // Blocks are as short as the host's, so that small tests fill them.
  std::unique_ptr<ResidentSketch> new_sketch(std::size_t columns, std::size_t bins,
                                             Stream stream) override {
    return std::make_unique<LevelSketch>(Queue{this, stream}, columns, bins, 1);
  }
  std::unique_ptr<ResidentSketch> unpack(ByteView payload, Stream stream) override {
    return LevelSketch::unpack({this, stream}, payload, 1);
  }
};

}  // namespace

/// Up or down, since no kernel may rely on an order.
template <class Body>
void for_each(Queue queue, std::size_t count, Body body) {
  later(queue.stream, [=] {
    for (std::size_t step = 0; step < count; ++step) body(count % 2 == 0 ? step : count - 1 - step);
  });
}

template <class Test>
Array<Index> select(Queue queue, std::size_t count, Test test) {
  Array<Index> picks(queue, count);
  std::size_t picked = 0;
  later(queue.stream, [&] {
    for (Index index = 0; index < count; ++index) {
      if (test(index)) picks.data()[picked++] = index;
    }
  });
  queue.device->synchronize(queue.stream);
  picks.truncate(picked);
  return picks;
}

template <class Key>
void sort_columns(Queue queue, Array<Key>& keys, Array<double>& weights, std::size_t length) {
  for_each(queue, keys.size() / length,
           [=, key = keys.data(), weight = weights.data()](Index column) {
             const std::size_t first = column * length;
             if (weight == nullptr) return std::sort(key + first, key + first + length);
             std::vector<std::pair<Key, double>> rows;
             for (std::size_t at = first; at < first + length; ++at)
               rows.emplace_back(key[at], weight[at]);
             std::ranges::stable_sort(rows, {}, &std::pair<Key, double>::first);
             for (std::size_t at = first; at < first + length; ++at)
               std::tie(key[at], weight[at]) = rows[at - first];
           });
}

}  // namespace ringway::gpu

ringway::gpu::Device* ringway_open_device(int /*turn*/) { return new ringway::gpu::HostDevice; }

#include "gpu/double/streams.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "base/errors.hpp"
#include "base/units.hpp"

namespace ringway::test {
namespace {

struct Machine {
  std::recursive_mutex mutex;
  std::map<Stream, std::deque<StreamTask>> streams;  // A stream is erased when it is empty.
  std::map<void*, std::span<std::byte>> mappings;
  int key = pkey_alloc(0, PKEY_DISABLE_ACCESS);

  void allow(bool access) const {
    if (key >= 0) pkey_set(key, access ? 0 : PKEY_DISABLE_ACCESS);
  }
};

Machine& machine() {
  static Machine only;
  return only;
}

void pump_until(const std::function<bool()>& is_done) {
  for (;; std::this_thread::sleep_for(std::chrono::microseconds{100})) {
    const std::scoped_lock lock(machine().mutex);
    pump();
    if (is_done()) return;
  }
}

}  // namespace

void enqueue(Stream stream, StreamTask task) {
  const std::scoped_lock lock(machine().mutex);
  machine().streams[stream].push_back(std::move(task));
}

void pump() {
  const std::scoped_lock lock(machine().mutex);
  machine().allow(true);
  for (bool moved = true; std::exchange(moved, false);) {
    for (auto& [stream, tasks] : machine().streams) {
      for (; !tasks.empty() && tasks.front()(); moved = true) tasks.pop_front();
    }
  }
  std::erase_if(machine().streams, [](const auto& entry) { return entry.second.empty(); });
  machine().allow(false);
}

void drain(Stream stream) {
  pump_until([&] { return !machine().streams.contains(stream); });
}

void drain_all() {
  pump_until([] { return machine().streams.empty(); });
}

void* map_device_memory(std::size_t bytes) {
  const auto page = static_cast<std::size_t>(getpagesize());
  const std::size_t usable = round_up(bytes, page);
  void* const start = mmap(nullptr, usable + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const std::scoped_lock lock(machine().mutex);
  if (start == MAP_FAILED ||
      pkey_mprotect(start, usable, PROT_READ | PROT_WRITE, machine().key) != 0) {
    throw_errno("allocate on the GPU");
  }
  const std::span mapping{static_cast<std::byte*>(start), usable + page};
  machine().allow(true);
  std::memset(start, 0xA5, usable);
  machine().allow(false);
  return machine().mappings.emplace(&mapping[usable - bytes], mapping).first->first;
}

void unmap_device_memory(void* memory) {
  const std::scoped_lock lock(machine().mutex);
  const std::span mapping = machine().mappings.extract(memory).mapped();
  munmap(mapping.data(), mapping.size());
}

}  // namespace ringway::test

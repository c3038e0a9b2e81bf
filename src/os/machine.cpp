#include "os/machine.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <filesystem>
#include <fstream>
#include <map>
#include <thread>

#include <fmt/core.h>

#include "base/errors.hpp"
#include "base/units.hpp"

namespace ringway::os {
namespace {

/// Empty if the file is not there.
std::string first_word(const std::string& path) {
  std::string word;
  std::ifstream(path) >> word;
  return word;
}

struct Cache {
  std::size_t bytes;
  std::size_t cpus;
};

/// Some virtual machines describe no caches; `usual` then stands in.
Cache describe_cache(int level, Cache usual) {
  const int cpu = allowed_cpus().front();
  for (int index = 0;; ++index) {
    const auto read = [&](const char* name) {
      return first_word(
          fmt::format("/sys/devices/system/cpu/cpu{}/cache/index{}/{}", cpu, index, name));
    };
    if (read("size").empty()) return usual;
    if (read("level") != std::to_string(level)) continue;
    std::size_t cpus = 0;
    for (const char digit : read("shared_cpu_map")) {
      if (digit != ',') cpus += std::popcount(std::stoul(std::string(1, digit), nullptr, 16));
    }
    return {parse_bytes("the cache size", read("size")), std::max<std::size_t>(cpus, 1)};
  }
}

}  // namespace

std::string kernel_identity() { return first_word("/proc/sys/kernel/random/boot_id"); }

std::string memory_identity() {
  std::error_code ignored;  // Without /proc, the host's name alone decides.
  const std::string network = std::filesystem::read_symlink("/proc/thread-self/ns/net", ignored);
  return fmt::format("{} {}", network, geteuid());
}

std::vector<int> allowed_cpus() {
  std::array<cpu_set_t, 8> mask{};  // As many processors as Linux supports.
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) throw_errno("read the CPU affinity");
  std::vector<int> cpus;
  for (std::size_t cpu = 0; cpu < 8 * sizeof mask; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

bool are_oversubscribed(std::span<const std::vector<int>> cpus_of_ranks) {
  std::map<int, double> load;
  for (const std::vector<int>& cpus : cpus_of_ranks) {
    for (const int cpu : cpus) load[cpu] += 1.0 / static_cast<double>(cpus.size());
  }
  return std::ranges::any_of(load, [](const auto& entry) { return entry.second > 1.001; });
}

std::size_t core_cache_bytes() { return describe_cache(2, {512 * kKiB, 1}).bytes; }

std::size_t shared_cache_bytes(std::size_t ranks) {
  const std::size_t cpus = std::max(1U, std::thread::hardware_concurrency());
  const Cache cache = describe_cache(3, {32 * kMiB, cpus});
  return std::min(cache.bytes, cache.bytes * divide_up(cpus, cache.cpus) / ranks);
}

}  // namespace ringway::os

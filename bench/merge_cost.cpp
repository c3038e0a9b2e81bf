// Measures the cost of merging one summary from each rank, by all_reduce_v and by an all-gather.
// It prints one row of the table of merge.py. The byte counts come from the kernel's TCP sockets.
#include <linux/tcp.h>
#include <malloc.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>

#include <ringway/ringway.hpp>

namespace {

using namespace ringway;
using Numbers = std::span<const std::uint64_t>;

constexpr double kMiB = 1 << 20;
constexpr std::size_t kMaxNumbers = 1 << 17;
constexpr int kRounds = 5;

Numbers numbers_in(ByteView bytes) {
  return {reinterpret_cast<const std::uint64_t*>(bytes.data()),
          bytes.size() / sizeof(std::uint64_t)};
}

/// Keeps the smallest `kMaxNumbers` of two sorted lists. The order of merges does not matter.
Bytes keep_smallest(ByteView left_bytes, ByteView right_bytes) {
  std::array lists{numbers_in(left_bytes), numbers_in(right_bytes)};
  const std::size_t count = std::min(kMaxNumbers, lists[0].size() + lists[1].size());
  Bytes merged(count * sizeof(std::uint64_t));
  for (std::uint64_t& number : std::span{reinterpret_cast<std::uint64_t*>(merged.data()), count}) {
    const bool from_left = lists[1].empty() || (!lists[0].empty() && lists[0][0] < lists[1][0]);
    Numbers& list = lists[from_left ? 0 : 1];
    number = list.front();
    list = list.subspan(1);
  }
  return merged;
}

Bytes by_tree(Communicator& world, ByteView mine) {
  return world.all_reduce_v(mine, keep_smallest);
}

Bytes by_gathering(Communicator& world, ByteView mine) {
  std::vector<std::size_t> sizes(world.size());
  world.all_gather(std::array{mine.size()}, sizes);
  Bytes all(std::reduce(sizes.begin(), sizes.end()));
  world.all_gather(mine, all, sizes);
  Bytes merged;
  for (ByteView rest = all; const std::size_t size : sizes) {
    merged = keep_smallest(merged, rest.first(size));
    rest = rest.subspan(size);
  }
  return merged;
}

double bytes_sent() {
  double sent = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    tcp_info info{};
    socklen_t length = sizeof info;
    if (getsockopt(std::stoi(entry.path().filename()), IPPROTO_TCP, TCP_INFO, &info, &length) ==
        0) {
      sent += static_cast<double>(info.tcpi_bytes_sent - info.tcpi_bytes_retrans);
    }
  }
  return sent;
}

/// Returns the figure of one line of /proc/self/status, in bytes.
double memory(const std::string& label) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != label;) {
  }
  double kibibytes = 0;
  status >> kibibytes;
  return 1024 * kibibytes;
}

struct Cost {
  double sent;  ///< All ranks together sent this many bytes.
  double peak;  ///< No rank's memory grew by more bytes than this.
  double seconds;
  Bytes result;
};

Cost measure(Communicator& world, ByteView mine, Bytes (*method)(Communicator&, ByteView)) {
  std::ofstream("/proc/self/clear_refs") << 5;  // This resets the recorded peak.
  const double memory_before = memory("VmRSS:");
  const double sent_before = bytes_sent();
  world.barrier();
  const auto start = std::chrono::steady_clock::now();
  Bytes result = method(world, mine);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  world.barrier();
  std::array sent{bytes_sent() - sent_before};
  std::array largest{memory("VmHWM:") - memory_before, time.count()};
  world.all_reduce(sent);
  world.all_reduce(largest, Op::max);
  return {sent[0], largest[0], largest[1], std::move(result)};
}

double median(std::vector<Cost>& costs, double Cost::* figure) {
  std::ranges::sort(costs, {}, figure);
  return costs[costs.size() / 2].*figure;
}

}  // namespace

int main() {
  // Freed payloads go back to the system, so that each round's peak is its own.
  mallopt(M_MMAP_THRESHOLD, 1 << 16);  // NOLINT(concurrency-mt-unsafe)
  Communicator world = Communicator::from_environment({.transport = Transport::tcp});
  std::mt19937_64 random(world.rank());
  std::vector<std::uint64_t> numbers((kMaxNumbers / 2) + (random() % (kMaxNumbers / 2)));
  std::ranges::generate(numbers, random);
  std::ranges::sort(numbers);

  std::vector<Cost> tree;
  std::vector<Cost> gathering;
  for (int round = 0; round < kRounds; ++round) {
    tree.push_back(measure(world, std::as_bytes(std::span{numbers}), by_tree));
    gathering.push_back(measure(world, std::as_bytes(std::span{numbers}), by_gathering));
    if (tree.back().result != gathering.back().result) world.abort("the results differ");
  }
  world.close();
  if (world.rank() != 0) return 0;
  std::printf("| %d ", world.size());
  for (const auto& [figure, unit] :
       {std::pair{&Cost::sent, kMiB}, {&Cost::peak, kMiB}, {&Cost::seconds, 1e-3}}) {
    std::printf("| %.1f / %.1f ", median(tree, figure) / unit, median(gathering, figure) / unit);
  }
  std::puts("|");
}

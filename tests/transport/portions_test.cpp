// A receiver uses the first portions of a message while its sender still writes the others.
#include <sys/mman.h>

#include <csignal>
#include <numeric>
#include <thread>

#include "base/units.hpp"
#include "os/memory.hpp"
#include "support/job.hpp"

namespace ringway::test {
namespace {

using namespace std::chrono_literals;

/// An input of consecutive numbers, on which a reader traps at the first page after 48 KiB.
/// Only one may exist at a time.
class TrappedInput {
 public:
  TrappedInput(std::size_t count, void (*on_trap)(int))
      : bytes_(count * sizeof(int)),
        data_(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
        earlier_handler_(std::signal(SIGSEGV, on_trap)) {
    std::iota(numbers().begin(), numbers().end(), 0);
    trap = static_cast<char*>(data_) + round_up(48 * kKiB, os::page_size());
    mprotect(trap, os::page_size(), PROT_NONE);
  }
  TrappedInput(const TrappedInput&) = delete;
  TrappedInput& operator=(const TrappedInput&) = delete;
  ~TrappedInput() {
    std::signal(SIGSEGV, earlier_handler_);
    munmap(data_, bytes_);
  }

  [[nodiscard]] std::span<int> numbers() const {
    return {static_cast<int*>(data_), bytes_ / sizeof(int)};
  }

  static void stall(int /*signal*/) {
    std::this_thread::sleep_for(20ms);
    mprotect(trap, os::page_size(), PROT_READ | PROT_WRITE);
  }
  static void die(int /*signal*/) { _exit(0); }

 private:
  static inline char* trap = nullptr;

  std::size_t bytes_;
  void* data_;
  void (*earlier_handler_)(int);
};

std::vector<int> multiples(std::size_t count, int factor) {
  std::vector<int> numbers(count);
  for (std::size_t at = 0; at < count; ++at) numbers[at] = static_cast<int>(at) * factor;
  return numbers;
}

Job with_a_core_each(int ranks) {
  Job job{.ranks = ranks, .cpus = multiples(ranks, 1)};
  job.options.chunk_bytes = 128 * kKiB;
  return job;
}

TEST(Portions, GiveTheExactResultWhenTheSenderStallsInMidMessage) {
  using enum Algorithm;
  for (const int ranks : {2, 3}) {
    for (const Algorithm algorithm : {one_shot, two_shot, ring, tree, halving_doubling}) {
      Job job = with_a_core_each(ranks);
      job.options.algorithm = algorithm;
      run(job, [&](Communicator& world) {
        constexpr std::size_t kCount = 100'003;
        const auto with_input = [&](const std::function<void(std::span<int>)>& call) {
          if (world.rank() == 1) return call(TrappedInput(kCount, TrappedInput::stall).numbers());
          std::vector<int> plain = multiples(kCount, 1);
          call(plain);
        };
        // In place, a portion that was reduced twice would show.
        with_input([&](std::span<int> data) {
          world.reduce(std::span<const int>(data), data, 0);
          EXPECT_TRUE(world.rank() != 0 || std::ranges::equal(data, multiples(kCount, ranks)));
        });
        with_input([&](std::span<int> data) {
          if (world.rank() != 1) std::ranges::fill(data, -1);
          world.broadcast(data, 1);
          EXPECT_TRUE(std::ranges::equal(data, multiples(kCount, 1)));
        });
      });
    }
  }
}

TEST(Portions, NeverPassForAWholeMessageWhenTheSenderDies) {
  constexpr std::size_t kCount = 128 * kKiB / sizeof(int);
  const Job job = with_a_core_each(2);
  const Port port;
  const std::string address = port.address();
  const Child sender(
      [&] { job.join(1, address).send(TrappedInput(kCount, TrappedInput::die).numbers(), 0); });
  Communicator world = job.join(0, address);
  std::vector<int> received(kCount, -1);
  EXPECT_THAT(error_of([&] { world.receive(received, 1); }), blames(ErrorCode::peer_lost, {1}));
  EXPECT_EQ(received.back(), -1);
}

}  // namespace
}  // namespace ringway::test

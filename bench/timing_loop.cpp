// The one timing loop. Every rank connects to race.py and sleeps until it is asked for a
// measurement, so that all contenders can take turns within the same fraction of a second.
//
//   usage:   race_<library> FOLDER LARGEST_BYTES [pin] [allocate]
//   greets:  its version
//   is told: COLLECTIVE BYTES CALLS
//   answers: seconds for each call, or "wrong"
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <system_error>
#include <vector>

#include "contender.hpp"

namespace race {
namespace {

void require(bool succeeded, const char* action) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), action);
}

void pin(int rank) {
  cpu_set_t mask;
  require(sched_getaffinity(0, sizeof mask, &mask) == 0, "sched_getaffinity");
  const int turn = rank % CPU_COUNT(&mask);
  for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask) && seen++ != turn) CPU_CLR(cpu, &mask);
  }
  require(sched_setaffinity(0, sizeof mask, &mask) == 0, "sched_setaffinity");
}

/// Lasts as long as the process.
Output on_huge_pages(std::size_t count) {
  constexpr std::size_t kHugePage = 2U << 20U;
  const std::size_t bytes = ((count * sizeof(float) / kHugePage) + 1) * kHugePage;
  void* const memory = std::aligned_alloc(kHugePage, bytes);
  require(memory != nullptr, "aligned_alloc");
  madvise(memory, bytes, MADV_HUGEPAGE);
  return {static_cast<float*>(memory), count};
}

std::FILE* connect_to_referee(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const int referee = socket(AF_UNIX, SOCK_STREAM, 0);
  require(
      referee >= 0 && connect(referee, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0,
      "connect");
  return fdopen(referee, "r");
}

/// Rank r's input is this plus r: whole numbers, which no order of addition rounds.
float pattern(std::size_t index) { return static_cast<float>(index % 1021); }

class Track {
 public:
  Track(Contender& contender, Output in, Output out) : contender_(contender), in_(in), out_(out) {
    for (std::size_t index = 0; index < in.size(); ++index) in[index] = pattern(index) + rank_;
  }

  /// As in nccl-tests, `bytes` is the size of the larger buffer. Negative if the result is wrong.
  double seconds(const std::string& collective, std::size_t bytes, int calls) {
    const std::size_t count = bytes / sizeof(float);
    const std::size_t share = std::max<std::size_t>(1, count / contender_.size());
    const std::size_t shares = share * contender_.size();
    const auto sum = [&](std::size_t at) { return (pattern(at) + ((size_ - 1) / 2)) * size_; };

    if (collective == "allreduce") {
      const Output out = out_.first(count);
      return time(calls, out, [&] { contender_.all_reduce(in_.first(count), out); }, sum);
    }
    if (collective == "reducescatter") {
      const Output out = out_.first(share);
      return time(
          calls, out, [&] { contender_.reduce_scatter(in_.first(shares), out); },
          [&](std::size_t at) { return sum(at + (share * contender_.rank())); });
    }
    if (collective == "allgather") {
      const Output out = out_.first(shares);
      return time(
          calls, out, [&] { contender_.all_gather(in_.first(share), out); },
          [&](std::size_t at) {
            const std::size_t giver = at / share;
            return pattern(at % share) + static_cast<float>(giver);
          });
    }
    const bool is_root = contender_.rank() == 0;
    const Output data = (is_root ? in_ : out_).first(count);
    return time(calls, is_root ? Output{} : data, [&] { contender_.broadcast(data); }, pattern);
  }

 private:
  template <class Call, class Expected>
  double time(int calls, Output out, const Call& call, const Expected& expected) {
    std::ranges::fill(out, -1);
    for (int warm_up = 0; warm_up <= calls / 4; ++warm_up) call();
    contender_.barrier();
    const auto start = std::chrono::steady_clock::now();
    for (int done = 0; done < calls; ++done) call();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    // Nobody's checking may take the core from a rank that is still being timed.
    contender_.barrier();
    for (std::size_t at = 0; at < out.size(); ++at) {
      if (out[at] != expected(at)) return -1;
    }
    return elapsed.count() / calls;
  }

  Contender& contender_;
  Output in_;
  Output out_;
  float rank_ = static_cast<float>(contender_.rank());
  float size_ = static_cast<float>(contender_.size());
};

void serve(const std::vector<std::string>& arguments) {
  const std::string& folder = arguments.at(1);
  const std::unique_ptr<Contender> contender = join(folder);
  if (std::ranges::count(arguments, "pin") > 0) pin(contender->rank());
  const std::size_t count = (std::stoul(arguments.at(2)) / sizeof(float)) + contender->size();
  const auto buffer = [&] {
    const bool own = std::ranges::count(arguments, "allocate") > 0;
    return own ? contender->allocate(count) : on_huge_pages(count);
  };
  const Output in = buffer();
  Track track(*contender, in, buffer());

  std::FILE* const referee = connect_to_referee(folder + "/referee");
  dprintf(fileno(referee), "%s\n", contender->version().c_str());
  std::array<char, 32> collective{};
  std::size_t bytes = 0;
  int calls = 0;
  // NOLINTNEXTLINE(cert-err34-c): race.py writes these lines.
  while (std::fscanf(referee, "%31s %zu %d", collective.data(), &bytes, &calls) == 3) {
    const double seconds = track.seconds(collective.data(), bytes, calls);
    dprintf(fileno(referee), seconds < 0 ? "wrong\n" : "%g\n", seconds);
  }
  std::fclose(referee);
}

}  // namespace
}  // namespace race

int main(int argc, char** argv) try {
  race::serve({argv, argv + argc});
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

// Jobs on loopback for tests: ranks as threads for speed, or as processes where one must die.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include <ringway/ringway.hpp>

#include "os/file_descriptor.hpp"

namespace ringway::test {

enum class Fabric {
  memory,
  tcp,
  mixed,  ///< Hosts of unequal size, whose rank numbers interleave.
};

/// RINGWAY_TEST_UCX, `tcp` or `sm`, puts that back end of UCX in the place of TCP, in every job.
bool tests_ucx();

struct Job {
  int ranks = 1;
  Fabric fabric = Fabric::memory;
  Options options{.timeout = std::chrono::seconds{60}};

  [[nodiscard]] Communicator join(int rank, const std::string& address) const;
};

std::ostream& operator<<(std::ostream& stream, const Job& job);

/// Every fabric at each of the rank counts.
std::vector<Job> on_every_fabric(std::initializer_list<int> rank_counts);

/// A loopback address that no other program can take while this exists.
class Port {
 public:
  Port();
  [[nodiscard]] std::string address() const;

 private:
  os::FileDescriptor socket_;
};

using Body = std::function<void(Communicator&)>;
using Outcome = std::optional<Error>;

Outcome error_of(const std::function<void()>& action);
/// Runs `action(rank)` on a thread for each rank, and returns what each threw.
std::vector<Outcome> on_threads(int ranks, const std::function<void(int)>& action);
std::vector<Outcome> outcomes_of(const Job& job, const Body& body);
/// The same, but no rank leaves before all have their outcome.
std::vector<Outcome> outcomes_together(const Job& job, const Body& body);
/// Fails the test if a rank throws.
void run(const Job& job, const Body& body);

/// A forked process, which is killed at the end of the scope. Start it before any thread.
class Child {
 public:
  explicit Child(const std::function<void()>& body);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  void signal(int number) const;
  /// Waits for its end, and returns whether the body ran through with no failure.
  [[nodiscard]] bool succeeds();

 private:
  pid_t process_;
};

/// Matches an `Outcome`.
testing::Matcher<Outcome> fails_with(ErrorCode code, const std::string& text);
testing::Matcher<Outcome> blames(ErrorCode code, const std::vector<int>& ranks);

}  // namespace ringway::test

namespace ringway {
void PrintTo(const Error& error, std::ostream* stream);  // NOLINT(*-identifier-naming)
}  // namespace ringway

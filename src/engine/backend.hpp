#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "base/units.hpp"
#include "call/call.hpp"
#include "transport/shm/shared_heap.hpp"

namespace ringway::engine {

class Offloader;

/// How a started call ends.
struct Completion {
  std::optional<Error> failure;
  std::atomic<bool> done = false;
};

/// What stands behind a `Communicator`: ranks that reach each other, or a party of a federation.
/// Destroying it finishes the started calls.
class Backend {
 public:
  Backend(int rank, int size) : rank_(rank), size_(size) {}
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual void run(const call::Call& call) = 0;
  virtual std::shared_ptr<Completion> start(const call::Call& call) = 0;
  /// Returns when the call is done, whether or not it failed.
  virtual void wait(const Completion& call) = 0;
  /// Stands for a call whose arguments were refused. It takes up a number, so that no peer pairs
  /// its own attempt with this rank's next call.
  virtual void refuse_call(Collective collective) = 0;
  /// For the calls from now on, once the started ones are done.
  virtual void set_timeout(Duration timeout) = 0;
  /// The merge's name is empty if the caller gave none.
  virtual Bytes all_reduce_v(ByteView payload, const NamedMerge& merge) = 0;

  /// Null if this rank joins no subgroup.
  virtual std::unique_ptr<Backend> split(int color, int key) = 0;
  virtual std::unique_ptr<Backend> shrink() = 0;
  virtual std::shared_ptr<transport::Allocation> allocate(std::size_t bytes) = 0;
  virtual void close() = 0;
  virtual void abort(std::string_view reason) = 0;

  /// Returns null if the ranks cannot reach each other, so that no call can be offloaded.
  [[nodiscard]] virtual Offloader* offloader() = 0;

  [[nodiscard]] virtual bool is_federated() const = 0;
  [[nodiscard]] virtual int former_rank(int rank) const { return rank; }
  [[nodiscard]] virtual std::string host(int rank) const = 0;
  [[nodiscard]] virtual std::string transport(int rank, int other) const = 0;
  [[nodiscard]] virtual std::string last_algorithm() const = 0;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  /// Whether this is a copy in a forked child, which must be neither used nor destroyed.
  [[nodiscard]] bool is_orphan() const { return process_.forked_since(); }

 protected:
  void require_usable() const {
    if (closed_ || is_orphan()) [[unlikely]] {
      refuse_all_calls();
    }
  }
  [[noreturn]] void refuse_all_calls() const;

  // NOLINTBEGIN(readability-identifier-naming)
  const int rank_;
  const int size_;
  bool closed_ = false;
  // NOLINTEND(readability-identifier-naming)

 private:
  os::ProcessMark process_;
};

}  // namespace ringway::engine

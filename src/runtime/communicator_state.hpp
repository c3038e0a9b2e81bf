// What a `Communicator` and a `Pending` hold, for the layers that add calls to them.
#pragma once

#include <memory>

#include "runtime/backend.hpp"

namespace ringway {

/// What a higher layer keeps for a communicator.
class Attachment {
 public:
  Attachment() = default;
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  virtual ~Attachment() = default;

  /// Follows the backend's own split, which gave `group`. Each may be null.
  virtual std::unique_ptr<Attachment> split(int color, Backend* group) = 0;
  /// Comes before the backend's.
  virtual void close() = 0;
};

struct Pending::State {
  std::shared_ptr<Completion> errand;
  Backend* backend;  // Alive until the errand is done.
  ProcessMark process{};

  void finish() const {
    if (!errand->done && !process.forked_since()) backend->wait(*errand);
  }
};

struct Communicator::State {
  std::unique_ptr<Backend> backend;
  std::unique_ptr<Attachment> attachment{};

  static Communicator around(std::unique_ptr<Backend> backend) {
    return Communicator(std::make_unique<State>(State{std::move(backend)}));
  }

  void run(const Call& call) const { backend->run(call); }
  [[nodiscard]] Pending begin(const Call& call) const { return pending(backend->start(call)); }

  [[nodiscard]] Pending pending(std::shared_ptr<Completion> errand) const {
    Pending made;
    made.state_ =
        std::make_unique<Pending::State>(Pending::State{std::move(errand), backend.get()});
    return made;
  }
};

struct Internals {
  static Communicator::State& of(Communicator& world) { return *world.state_; }
};

}  // namespace ringway

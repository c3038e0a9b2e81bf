// What a `Communicator` and a `Pending` hold, for the layers that add calls to them.
#pragma once

#include <memory>

#include "engine/backend.hpp"

namespace ringway {

/// What a higher layer keeps for a communicator.
class Attachment {
 public:
  Attachment() = default;
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  virtual ~Attachment() = default;

  /// Follows the backend's own split, which gave `group`. Each may be null.
  virtual std::unique_ptr<Attachment> split(int color, engine::Backend* group) = 0;
  /// Comes before the backend's.
  virtual void close() = 0;
};

struct Pending::State {
  std::shared_ptr<engine::Completion> request;
  engine::Backend* backend;  // Alive until the errand is done.
  os::ProcessMark process{};

  void finish() const {
    if (!request->done && !process.forked_since()) backend->wait(*request);
  }
};

struct Communicator::State {
  std::unique_ptr<engine::Backend> backend;
  std::unique_ptr<Attachment> attachment{};

  static Communicator around(std::unique_ptr<engine::Backend> backend) {
    return Communicator(std::make_unique<State>(State{std::move(backend)}));
  }

  void run(const call::Call& call) const { backend->run(call); }
  [[nodiscard]] Pending begin(const call::Call& call) const {
    return pending(backend->start(call));
  }

  [[nodiscard]] Pending pending(std::shared_ptr<engine::Completion> request) const {
    Pending made;
    made.state_ =
        std::make_unique<Pending::State>(Pending::State{std::move(request), backend.get()});
    return made;
  }
};

struct Internals {
  static Communicator::State& of(Communicator& world) { return *world.state_; }
};

}  // namespace ringway

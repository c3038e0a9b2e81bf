// What a `Communicator` and a `Pending` hold, for the layers that add calls to them.
#pragma once

#include <memory>

#include "api/device_extension.hpp"
#include "engine/backend.hpp"

namespace ringway {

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
  std::unique_ptr<api::DeviceExtension>
      extension;  // It uses the backend, so it is destroyed first.

  static Communicator wrap(std::unique_ptr<engine::Backend> backend,
                           std::unique_ptr<api::DeviceExtension> extension) {
    return Communicator(std::make_unique<State>(State{std::move(backend), std::move(extension)}));
  }
  static Communicator wrap(std::unique_ptr<engine::Backend> backend, const Options& options) {
    auto extension = api::DeviceExtension::create(*backend, options);
    return wrap(std::move(backend), std::move(extension));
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

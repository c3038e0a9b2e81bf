// An engine's side of calls that a device carries out.
#include "runtime/engine.hpp"

namespace ringway {

Signature Engine::enter(Collective collective, const std::function<Signature()>& check) {
  require_usable();
  watchdog_.throw_if_failed();
  try {
    Signature call = check();
    log_.record(call);
    return call;
  } catch (const Error&) {
    refuse_call(collective);
    throw;
  }
}

void Engine::await(const Signature& call, const std::function<Stage()>& stage) {
  await_offload(watchdog_, call, stage, [] { return true; });
}

void Engine::conclude(const Signature& call) {
  driver_.wait_until_idle();
  run_part({.purpose = Purpose::gpu}, call);
}

std::shared_ptr<Completion> Engine::start_conclusion(const Signature& call,
                                                     std::unique_ptr<Offload> work) {
  auto errand = std::make_shared<Errand>();
  errand->keeps_program_alive = prepare_part({.purpose = Purpose::gpu}, call, errand->run);
  errand->offload = std::move(work);
  driver_.start(errand);
  return errand;
}

}  // namespace ringway

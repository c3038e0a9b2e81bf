#include "transport/ucx/ucx.hpp"

#include <stdexcept>

#include "base/errors.hpp"
#include "os/module.hpp"
#include "os/process.hpp"
#include "os/signals.hpp"

namespace ringway::transport {
namespace {

/// Loading UCX installs handlers for these signals, which belong to the program.
void* load_and_keep_signals() {
  using enum os::Signal;
  const os::SignalActionGuard guard{hangup, illegal_instruction, segmentation_fault, bus_error,
                                    arithmetic_error};
  return os::load_symbol(RINGWAY_UCX_MODULE, "ringway_new_ucx_worker");
}

}  // namespace

std::unique_ptr<UcxWorker> UcxWorker::open(Duration host_timeout) {
  try {
    static const auto kMake =
        reinterpret_cast<decltype(&ringway_new_ucx_worker)>(load_and_keep_signals());
    return std::unique_ptr<UcxWorker>(kMake(host_timeout, os::process_id()));
  } catch (const std::runtime_error& error) {
    throw Error(ErrorCode::unsupported, fmt::format("cannot use UCX: {}", error.what()));
  }
}

}  // namespace ringway::transport

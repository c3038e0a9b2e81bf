#include "transport/ucx/ucx.hpp"

#include <array>
#include <csignal>
#include <stdexcept>

#include "base/errors.hpp"
#include "os/module.hpp"

namespace ringway::transport {
namespace {

/// Loading UCX takes over SIGHUP and the signals of a crash, which are the program's own.
void* load_and_keep_signals() {
  constexpr std::array kTaken{SIGHUP, SIGILL, SIGSEGV, SIGBUS, SIGFPE};
  std::array<struct sigaction, kTaken.size()> before{};
  for (std::size_t index = 0; index < kTaken.size(); ++index) {
    sigaction(kTaken[index], nullptr, &before[index]);
  }
  void* const symbol = os::load_symbol(RINGWAY_UCX_MODULE, "ringway_new_ucx_worker");
  for (std::size_t index = 0; index < kTaken.size(); ++index) {
    sigaction(kTaken[index], &before[index], nullptr);
  }
  return symbol;
}

}  // namespace

std::unique_ptr<UcxWorker> UcxWorker::open() {
  try {
    static const auto kMake =
        reinterpret_cast<decltype(&ringway_new_ucx_worker)>(load_and_keep_signals());
    return std::unique_ptr<UcxWorker>(kMake());
  } catch (const std::runtime_error& error) {
    throw Error(ErrorCode::unsupported, fmt::format("cannot use UCX: {}", error.what()));
  }
}

}  // namespace ringway::transport

#include "transport/acceptor.hpp"

#include <ringway/error.hpp>

#include "os/socket.hpp"

namespace ringway::transport {
namespace {

constexpr std::size_t kMaxPendingHandshakes = 256;
/// This is far below `kMaxPendingHandshakes`, so that a handshake is advanced several times before
/// a flood of connections can push it out.
constexpr int kMaxAcceptsPerCall = 16;

}  // namespace

void Acceptor::add_events(std::vector<os::PollEvent>& events) const {
  for (const os::FileDescriptor& listener : listeners_) {
    events.push_back(os::PollEvent::readable(listener.get()));
  }
  for (const Handshake& handshake : pending_) events.push_back(handshake.event());
}

std::vector<os::FileDescriptor> Acceptor::accept_authenticated() {
  std::vector<os::FileDescriptor> authenticated;
  pending_.remove_if([&](Handshake& handshake) {
    const Handshake::State state = handshake.advance();
    if (state == Handshake::State::authenticated) authenticated.push_back(handshake.release());
    if (state == Handshake::State::wrong_key) ++rejected_;
    return state != Handshake::State::in_progress;
  });
  for (const os::FileDescriptor& listener : listeners_) start_handshakes(listener);
  return authenticated;
}

void Acceptor::start_handshakes(const os::FileDescriptor& listener) {
  for (int count = 0; count < kMaxAcceptsPerCall; ++count) {
    try {
      os::FileDescriptor socket = os::accept_from(listener);
      if (!socket) return;
      pending_.push_back(Handshake::as_server(key_, std::move(socket)));
      if (pending_.size() > kMaxPendingHandshakes) pending_.pop_front();
    } catch (const Error&) {
      // The process is out of descriptors. The job fails only if no unauthenticated client holds
      // one. Otherwise the older half of those clients is dropped.
      if (pending_.empty()) throw;
      pending_.erase(pending_.begin(), std::next(pending_.begin(), (pending_.size() + 1) / 2));
    }
  }
}

void Acceptor::close() {
  listeners_.clear();
  pending_.clear();
}

}  // namespace ringway::transport

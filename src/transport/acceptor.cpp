#include "transport/acceptor.hpp"

#include <ringway/error.hpp>

namespace ringway::transport {
namespace {

constexpr std::size_t kMaxStrangers = 256;
/// Far fewer, so that a caller gets several looks before a flood can push it out.
constexpr int kAcceptedAtOnce = 16;

}  // namespace

void Acceptor::add_events(std::vector<pollfd>& events) const {
  for (const os::FileDescriptor& listener : listeners_)
    events.push_back({listener.get(), POLLIN, 0});
  for (const Handshake& stranger : strangers_) events.push_back(stranger.event());
}

std::vector<os::FileDescriptor> Acceptor::admit() {
  std::vector<os::FileDescriptor> admitted;
  strangers_.remove_if([&](Handshake& stranger) {
    const Handshake::State state = stranger.advance();
    if (state == Handshake::State::proven) admitted.push_back(stranger.release());
    if (state == Handshake::State::wrong_key) ++turned_away_;
    return state != Handshake::State::under_way;
  });
  for (const os::FileDescriptor& listener : listeners_) accept(listener);
  return admitted;
}

void Acceptor::accept(const os::FileDescriptor& listener) {
  for (int count = 0; count < kAcceptedAtOnce; ++count) {
    try {
      os::FileDescriptor socket = os::accept_from(listener);
      if (!socket) return;
      strangers_.push_back(Handshake::as_listener(key_, std::move(socket)));
      if (strangers_.size() > kMaxStrangers) strangers_.pop_front();
    } catch (const Error&) {
      // Out of descriptors, which is the job's own fault only if strangers hold none.
      if (strangers_.empty()) throw;
      strangers_.erase(strangers_.begin(),
                       std::next(strangers_.begin(), (strangers_.size() + 1) / 2));
    }
  }
}

void Acceptor::close() {
  listeners_.clear();
  strangers_.clear();
}

}  // namespace ringway::transport

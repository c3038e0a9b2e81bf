#include "transport/gate.hpp"

#include <ringway/error.hpp>

namespace ringway {
namespace {

constexpr std::size_t kMostStrangers = 256;
/// Far fewer, so that a caller gets several looks before a flood can push it out.
constexpr int kAcceptedAtOnce = 16;

}  // namespace

void Gate::add_events(std::vector<pollfd>& events) const {
  for (const FileDescriptor& listener : listeners_) events.push_back({listener.get(), POLLIN, 0});
  for (const Handshake& stranger : strangers_) events.push_back(stranger.event());
}

std::vector<FileDescriptor> Gate::admit() {
  std::vector<FileDescriptor> admitted;
  strangers_.remove_if([&](Handshake& stranger) {
    const Handshake::State state = stranger.advance();
    if (state == Handshake::State::proven) admitted.push_back(stranger.release());
    if (state == Handshake::State::wrong_key) ++turned_away_;
    return state != Handshake::State::under_way;
  });
  for (const FileDescriptor& listener : listeners_) accept(listener);
  return admitted;
}

void Gate::accept(const FileDescriptor& listener) {
  for (int count = 0; count < kAcceptedAtOnce; ++count) {
    try {
      FileDescriptor socket = accept_from(listener);
      if (!socket) return;
      strangers_.push_back(Handshake::as_listener(key_, std::move(socket)));
      if (strangers_.size() > kMostStrangers) strangers_.pop_front();
    } catch (const Error&) {
      // Out of descriptors, which is the job's own fault only if strangers hold none.
      if (strangers_.empty()) throw;
      strangers_.erase(strangers_.begin(),
                       std::next(strangers_.begin(), (strangers_.size() + 1) / 2));
    }
  }
}

void Gate::close() {
  listeners_.clear();
  strangers_.clear();
}

}  // namespace ringway

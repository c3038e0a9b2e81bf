#include "transport/handshake.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

namespace ringway::transport {
namespace {

constexpr std::array kGreeting{'r', 'i', 'n', 'g', 'w', 'a', 'y', '1'};

std::string text_of(const Key& key) { return {key.begin(), key.end()}; }

}  // namespace

Handshake Handshake::as_dialler(const Key& key, const os::Address& to,
                                const std::optional<os::Address>& from) {
  Handshake made(key, os::start_connect(to, from), /*dials=*/true);
  if (!made.socket_) made.fail(errno);
  return made;
}

Handshake Handshake::as_listener(const Key& key, os::FileDescriptor accepted) {
  Handshake made(key, std::move(accepted), /*dials=*/false);
  made.transcript_.greeting = kGreeting;
  made.transcript_.listeners_random = random_key();
  made.say(offsetof(Transcript, diallers_random));
  return made;
}

Handshake::State Handshake::advance() {
  if (state_ == State::under_way) dials_ ? advance_dialler() : advance_listener();
  return state_;
}

Handshake::State Handshake::finish(Duration longest) {
  const Deadline deadline = Clock::now() + longest;
  while (advance() == State::under_way && Clock::now() < deadline) {
    std::array events{event()};
    os::wait_interruptibly(events, deadline - Clock::now());
  }
  return state_;
}

void Handshake::advance_dialler() {
  if (position_ < offsetof(Transcript, diallers_random)) {
    const bool is_whole = hear(offsetof(Transcript, diallers_random));
    const std::size_t heard = std::min(position_, kGreeting.size());
    if (std::memcmp(transcript_.greeting.data(), kGreeting.data(), heard) != 0) {
      state_ = State::foreign;
    }
    if (!is_whole || state_ != State::under_way) return;
    transcript_.diallers_random = random_key();
    transcript_.diallers_proof = proof('D');
    if (!say(offsetof(Transcript, listeners_proof))) return;
  }
  if (!hear(sizeof(Transcript))) return;
  state_ = are_equal(transcript_.listeners_proof, proof('L')) ? State::proven : State::wrong_key;
}

void Handshake::advance_listener() {
  if (!hear(offsetof(Transcript, listeners_proof))) return;
  const bool is_right = are_equal(transcript_.diallers_proof, proof('D'));
  if (is_right) transcript_.listeners_proof = proof('L');
  if (say(sizeof(Transcript))) state_ = is_right ? State::proven : State::wrong_key;
}

bool Handshake::hear(std::size_t end) {
  char* const rest = reinterpret_cast<char*>(&transcript_) + position_;
  const ssize_t got = recv(socket_.get(), rest, end - position_, 0);
  if (got > 0) {
    position_ += got;
  } else if (got == 0 || !os::would_block()) {
    fail(got == 0 ? ECONNRESET : errno);
  }
  return position_ == end;
}

/// A new connection has room for so little.
bool Handshake::say(std::size_t end) {
  const char* const rest = reinterpret_cast<const char*>(&transcript_) + position_;
  const ssize_t sent = send(socket_.get(), rest, end - position_, MSG_NOSIGNAL);
  position_ += std::max<ssize_t>(sent, 0);
  if (position_ < end) fail(sent < 0 ? errno : ECONNRESET);
  return position_ == end;
}

void Handshake::fail(int error) {
  error_ = error;
  state_ = error == ECONNREFUSED ? State::closed : State::unreachable;
  if (error == ECONNRESET || error == EPIPE) state_ = State::hung_up;
}

Key Handshake::proof(char role) const {
  return derive_key(text_of(key_), role + text_of(transcript_.listeners_random) +
                                       text_of(transcript_.diallers_random));
}

std::string Handshake::problem() const {
  if (state_ == State::wrong_key)
    return "the Ringway there has another secret, or is of another run";
  if (state_ == State::foreign) return "another program listens there";
  return state_ == State::under_way ? "no answer" : std::generic_category().message(error_);
}

}  // namespace ringway::transport

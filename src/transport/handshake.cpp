#include "transport/handshake.hpp"

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "os/socket.hpp"
#include "os/socket_io.hpp"

namespace ringway::transport {
namespace {

constexpr std::array kHandshakeMagic{'r', 'i', 'n', 'g', 'w', 'a', 'y', '1'};

std::string text_of(const Key& key) { return {key.begin(), key.end()}; }

}  // namespace

Handshake Handshake::as_client(const Key& key, const os::Address& to,
                               const std::optional<os::Address>& from) {
  Handshake client(key, os::start_connect(to, from), Role::client);
  if (!client.socket_) client.fail(os::last_error());
  return client;
}

Handshake Handshake::as_server(const Key& key, os::FileDescriptor accepted) {
  Handshake server(key, std::move(accepted), Role::server);
  server.transcript_.magic = kHandshakeMagic;
  server.transcript_.server_nonce = random_key();
  server.send_until(offsetof(Transcript, client_nonce));
  return server;
}

Handshake::State Handshake::advance() {
  if (state_ == State::in_progress) role_ == Role::client ? advance_client() : advance_server();
  return state_;
}

Handshake::State Handshake::finish(Duration longest) {
  const Deadline deadline = Clock::now() + longest;
  while (advance() == State::in_progress && Clock::now() < deadline) {
    std::array events{event()};
    os::wait_interruptibly(events, deadline - Clock::now());
  }
  return state_;
}

void Handshake::advance_client() {
  if (position_ < offsetof(Transcript, client_nonce)) {
    const bool has_challenge = receive_until(offsetof(Transcript, client_nonce));
    const std::size_t magic_bytes = std::min(position_, kHandshakeMagic.size());
    if (std::memcmp(transcript_.magic.data(), kHandshakeMagic.data(), magic_bytes) != 0) {
      state_ = State::wrong_protocol;
    }
    if (!has_challenge || state_ != State::in_progress) return;
    transcript_.client_nonce = random_key();
    transcript_.client_proof = proof_of(Role::client);
    if (!send_until(offsetof(Transcript, server_proof))) return;
  }
  if (!receive_until(sizeof(Transcript))) return;
  const bool is_valid = are_equal(transcript_.server_proof, proof_of(Role::server));
  state_ = is_valid ? State::authenticated : State::wrong_key;
}

void Handshake::advance_server() {
  if (!receive_until(offsetof(Transcript, server_proof))) return;
  const bool is_valid = are_equal(transcript_.client_proof, proof_of(Role::client));
  if (is_valid) transcript_.server_proof = proof_of(Role::server);
  if (send_until(sizeof(Transcript))) state_ = is_valid ? State::authenticated : State::wrong_key;
}

std::span<std::byte> Handshake::remainder(std::size_t end) {
  return std::as_writable_bytes(std::span{&transcript_, 1}).first(end).subspan(position_);
}

bool Handshake::receive_until(std::size_t end) {
  const os::IoResult received = os::receive_some(socket_.get(), remainder(end));
  position_ += received.bytes;
  if (received.failed()) fail(received.error);
  return position_ == end;
}

bool Handshake::send_until(std::size_t end) {
  const os::IoResult sent = os::send_some(socket_.get(), remainder(end));
  position_ += sent.bytes;
  // A new connection always has room for so few bytes, so a short send is a failure.
  if (position_ < end) fail(sent.failed() ? sent.error : std::errc::connection_reset);
  return position_ == end;
}

void Handshake::fail(std::errc error) {
  error_ = error;
  if (error == std::errc::connection_reset || error == std::errc::broken_pipe) {
    state_ = State::reset;
  } else {
    state_ = error == std::errc::connection_refused ? State::refused : State::unreachable;
  }
}

Key Handshake::proof_of(Role role) const {
  return derive_key(text_of(key_), static_cast<char>(role) + text_of(transcript_.server_nonce) +
                                       text_of(transcript_.client_nonce));
}

std::string Handshake::problem() const {
  switch (state_) {
    case State::in_progress:
      return "no answer";
    case State::wrong_key:
      return "the Ringway process at this address has a different secret or belongs to another job";
    case State::wrong_protocol:
      return "another program listens at this address";
    default:
      return std::make_error_code(error_).message();
  }
}

}  // namespace ringway::transport

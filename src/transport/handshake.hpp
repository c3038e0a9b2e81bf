// Every TCP connection between ranks begins with a challenge-response handshake, in which both ends
// prove that they know a key without revealing it. The server is the end that accepted.
//
//   server: "ringway1", a nonce of 32 random bytes
//   client: a nonce of 32 random bytes, HMAC-SHA-256(key, "D", server's nonce, client's nonce)
//   server: HMAC-SHA-256(key, "L", server's nonce, client's nonce), or 32 zeros to refuse
//
// Fresh nonces prevent replay, and the two letters keep one end's proof from serving as the
// other's. Every size is fixed, so an unauthenticated peer cannot make this end allocate. The
// server speaks first, so a client sends nothing to another program. What follows the handshake is
// neither encrypted nor signed.
//
// The handshake must never change, so that incompatible versions can still connect and report that
// they are incompatible.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <system_error>

#include "os/address.hpp"
#include "os/poll.hpp"
#include "transport/keys.hpp"

namespace ringway::transport {

/// One end of a handshake. It reads no bytes beyond the handshake, and only `finish` blocks.
class Handshake {
 public:
  enum class State : std::uint8_t {
    in_progress,
    authenticated,
    wrong_key,
    wrong_protocol,  ///< The server is another program.
    reset,           ///< The other end hung up. A busy server may do that, so a retry makes sense.
    refused,         ///< Nothing listens at the address.
    unreachable,     ///< The host does not answer, or another network error occurred.
  };

  /// Begins to connect. If that fails at once, `socket()` is empty and the state is final.
  static Handshake as_client(const Key& key, const os::Address& to,
                             const std::optional<os::Address>& from = std::nullopt);
  static Handshake as_server(const Key& key, os::FileDescriptor accepted);

  /// Handles the bytes that have arrived. Every state except `in_progress` is final.
  State advance();
  /// Advances until the state is final, or for `longest`.
  State finish(Duration longest);

  /// Says, for a client's error message, why the handshake has not succeeded.
  [[nodiscard]] std::string problem() const;
  /// Returns the event after which `advance` may make progress.
  [[nodiscard]] os::PollEvent event() const { return os::PollEvent::readable(socket_.get()); }
  [[nodiscard]] const os::FileDescriptor& socket() const { return socket_; }
  os::FileDescriptor release() { return std::move(socket_); }

 private:
  enum class Role : char { client = 'D', server = 'L' };

  /// These are the bytes of both directions, in the order in which they are sent.
  struct Transcript {
    std::array<char, 8> magic;
    Key server_nonce;
    Key client_nonce;
    Key client_proof;
    Key server_proof;
  };

  Handshake(const Key& key, os::FileDescriptor socket, Role role)
      : key_(key), socket_(std::move(socket)), role_(role) {}
  void advance_client();
  void advance_server();
  // These two transfer the transcript up to the offset `end`, and return true if they reached it.
  bool receive_until(std::size_t end);
  bool send_until(std::size_t end);
  std::span<std::byte> remainder(std::size_t end);
  void fail(std::errc error);
  [[nodiscard]] Key proof_of(Role role) const;

  Key key_;
  os::FileDescriptor socket_;
  Role role_;
  State state_ = State::in_progress;
  std::errc error_{};
  Transcript transcript_{};
  std::size_t position_ = 0;  // This many bytes of the transcript have been transferred.
};

}  // namespace ringway::transport

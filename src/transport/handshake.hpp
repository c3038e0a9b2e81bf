// The two ends of a new connection prove to each other that they know a key, without showing it:
//
//   listener: "ringway1", 32 random bytes
//   dialler:  32 random bytes, HMAC-SHA-256(key, "D", both randoms)
//   listener: HMAC-SHA-256(key, "L", both randoms), or zeros to refuse
//
// No size is the other end's to choose, and a dialler says nothing to another program. This must
// never change, so that versions which cannot work together can still say so.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "os/socket.hpp"
#include "transport/keys.hpp"

namespace ringway::transport {

/// One end. It never blocks, and reads nothing past its own messages.
class Handshake {
 public:
  enum class State : std::uint8_t {
    under_way,
    proven,
    wrong_key,
    foreign,      ///< The other end is another program.
    hung_up,      ///< A busy listener may do that, so it is worth another try.
    closed,       ///< Nothing listens there.
    unreachable,  ///< Its host does not answer.
  };

  static Handshake as_dialler(const Key& key, const os::Address& to,
                              const std::optional<os::Address>& from = std::nullopt);
  static Handshake as_listener(const Key& key, os::FileDescriptor accepted);

  State advance();
  /// Advances until the end, or for `longest`.
  State finish(Duration longest);

  /// Why it is not proven.
  [[nodiscard]] std::string problem() const;
  [[nodiscard]] pollfd event() const { return {socket_.get(), POLLIN, 0}; }
  [[nodiscard]] const os::FileDescriptor& socket() const { return socket_; }
  os::FileDescriptor release() { return std::move(socket_); }

 private:
  /// All that is said, in order.
  struct Transcript {
    std::array<char, 8> greeting;
    Key listeners_random;
    Key diallers_random;
    Key diallers_proof;
    Key listeners_proof;
  };

  Handshake(const Key& key, os::FileDescriptor socket, bool dials)
      : key_(key), socket_(std::move(socket)), dials_(dials) {}
  void advance_dialler();
  void advance_listener();
  // Both take the transcript up to the offset `end`, and return whether it is there.
  bool hear(std::size_t end);
  bool say(std::size_t end);
  void fail(int error);
  [[nodiscard]] Key proof(char role) const;

  Key key_;
  os::FileDescriptor socket_;
  bool dials_;
  State state_ = State::under_way;
  int error_ = 0;
  Transcript transcript_{};
  std::size_t position_ = 0;
};

}  // namespace ringway::transport

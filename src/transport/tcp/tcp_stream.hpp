// One TCP connection of a `TcpLink`. On the wire, a message is a header and then the payload. The
// header is the call's signature and padding. No length is sent, because both ends know it.
#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "base/units.hpp"
#include "call/signature.hpp"
#include "os/poll.hpp"

namespace ringway::transport {

class TcpStream {
 public:
  /// The stream adds the bytes that it moves to `progress`.
  TcpStream(os::FileDescriptor socket, std::size_t& progress)
      : socket_(std::move(socket)), progress_(&progress) {}

  /// Sends more of a message, and returns true once the kernel has all of it. Until then, the
  /// caller must pass a message with the same contents.
  bool send(const call::Signature& signature, std::span<const std::byte> payload);

  /// Receives more of a message, and returns true once it is complete. Until `consume`, the caller
  /// must pass the same `payload`.
  bool receive(std::span<std::byte> payload);
  [[nodiscard]] const call::Signature* arriving() const {
    return received_ >= sizeof(call::Signature) ? &incoming_.signature : nullptr;
  }
  void consume() { received_ = 0; }

  [[nodiscard]] bool is_broken() const { return cannot_send_ || cannot_receive_; }
  [[nodiscard]] const os::FileDescriptor& socket() const { return socket_; }
  /// The event is inactive if the stream is broken or waits for nothing.
  [[nodiscard]] os::PollEvent event() const;

 private:
  struct Header {
    call::Signature signature;
    std::array<std::byte, kCacheLine> padding{};
  };

  os::FileDescriptor socket_;
  std::size_t* progress_;
  Header outgoing_;
  Header incoming_;
  // These two count the header and the payload of the current message together.
  std::size_t sent_ = 0;
  std::size_t received_ = 0;
  bool awaits_room_ = false;  // The latest `send` left its message incomplete.
  bool awaits_data_ = false;  // The latest `receive` left its message incomplete.
  bool cannot_send_ = false;
  bool cannot_receive_ = false;
};

}  // namespace ringway::transport

// One TCP connection of a `TcpLink`. On the wire, a message is a header and then the payload. The
// header is the call's signature and padding. No length is sent, because both ends know it.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "base/units.hpp"
#include "call/signature.hpp"
#include "os/poll.hpp"
#include "schedule/schedule.hpp"

namespace ringway::transport {

/// The functions have the contracts of those with the same names in `NetworkLink`.
class TcpStream {
 public:
  /// The stream adds the bytes that it moves to `progress`.
  TcpStream(os::FileDescriptor socket, std::size_t& progress)
      : socket_(std::move(socket)), progress_(&progress) {}

  [[nodiscard]] bool has_room() const { return queued_ < queue_.size(); }
  [[nodiscard]] bool is_flushed() const { return queued_ == 0; }
  void send(const call::Signature& signature, std::span<const std::byte> payload,
            bool payload_stays);
  bool flush();

  bool receive(std::span<std::byte> payload);
  [[nodiscard]] const call::Signature* arriving() const {
    return received_ >= sizeof(call::Signature) ? &header_.signature : nullptr;
  }
  void consume() { received_ = 0; }

  [[nodiscard]] bool is_broken() const { return cannot_send_ || cannot_receive_; }
  /// The event is inactive if the stream is broken or waits for nothing.
  [[nodiscard]] os::PollEvent event() const;

 private:
  struct Header {
    call::Signature signature;
    std::array<std::byte, kCacheLine> padding{};
  };

  struct Outgoing {
    Header header;
    std::span<const std::byte> unsent_header;
    std::span<const std::byte> unsent_payload;
    std::vector<std::byte> copy;  ///< This holds the unsent payload if the caller's does not stay.
  };

  /// Returns true once the whole message has been sent.
  bool send_more(Outgoing& message);

  os::FileDescriptor socket_;
  std::size_t* progress_;
  std::array<Outgoing, schedule::kLinkDepth> queue_;  // This is a ring buffer.
  std::size_t oldest_ = 0;
  std::size_t queued_ = 0;
  Header header_;
  std::size_t received_ = 0;  // This counts the incoming header and payload together.
  bool awaiting_ = false;     // The latest `receive` left its message incomplete.
  bool cannot_send_ = false;
  bool cannot_receive_ = false;
};

}  // namespace ringway::transport

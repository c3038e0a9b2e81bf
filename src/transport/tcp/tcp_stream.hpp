#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "base/units.hpp"
#include "call/signature.hpp"
#include "os/socket.hpp"
#include "schedule/schedule.hpp"

namespace ringway::transport {

/// One connection of a `TcpLink`, with the calls of a `NetworkLink`. A message is a signature,
/// padding and the payload.
class TcpStream {
 public:
  /// Adds the bytes that it moves to `progress`.
  TcpStream(os::FileDescriptor socket, std::size_t& progress)
      : socket_(std::move(socket)), progress_(&progress) {}

  [[nodiscard]] bool has_room() const { return queued_ < queue_.size(); }
  [[nodiscard]] bool is_flushed() const { return queued_ == 0; }
  void send(const call::Signature& signature, std::span<const std::byte> payload,
            bool payload_stays);
  bool flush();

  bool receive(std::span<std::byte> payload);
  [[nodiscard]] const call::Signature* arriving() const {
    return received_ >= sizeof(call::Signature) ? &head_.signature : nullptr;
  }
  void consume() { received_ = 0; }

  [[nodiscard]] bool is_broken() const { return cannot_send_ || cannot_receive_; }
  /// What the link is waiting for; a negative descriptor if nothing.
  [[nodiscard]] pollfd event() const;

 private:
  struct Head {
    call::Signature signature;
    std::array<std::byte, kCacheLine> padding{};

    [[nodiscard]] std::span<const std::byte> first(std::size_t bytes) const {
      return std::as_bytes(std::span{this, 1}).first(bytes);
    }
  };

  struct Outgoing {
    Head head;
    std::span<const std::byte> unsent_head;
    std::span<const std::byte> unsent;
    std::vector<std::byte> copy;
  };

  bool push(Outgoing& message);

  os::FileDescriptor socket_;
  std::size_t* progress_;
  std::array<Outgoing, schedule::kLinkDepth> queue_;
  std::size_t oldest_ = 0;
  std::size_t queued_ = 0;
  Head head_;
  std::size_t received_ = 0;  // Of the head and the payload together.
  bool awaiting_ = false;
  bool cannot_send_ = false;
  bool cannot_receive_ = false;
};

}  // namespace ringway::transport

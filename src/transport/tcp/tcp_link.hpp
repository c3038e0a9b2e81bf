// A network link over one or more TCP connections. A short message is one stripe, and uses the
// first connection. A long message is cut into as many stripes as there are connections. Both ends
// know the length of a message, so they cut it alike.
//
// Connections seldom have the same rate, even on one path. So each connection takes the next stripe
// whenever it has room, and a stripe's number tells the receiver where it belongs. The stripes of
// one connection are in order, so those of the next message are always at the fronts.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/aligned_buffer.hpp"
#include "plan/choice.hpp"
#include "transport/network_link.hpp"
#include "transport/tcp/tcp_stream.hpp"

namespace ringway::transport {

class TcpLink final : public NetworkLink {
 public:
  /// A long message is cut into `stripes`. The link adds the bytes that it moves to `progress`.
  TcpLink(std::size_t stripes, std::size_t& progress) : stripes_(stripes), progress_(progress) {}

  /// Returns how many connections must have been added before a message of `bytes` is transferred.
  [[nodiscard]] std::size_t connections_for(std::size_t bytes) const {
    return plan::count_stripes(bytes, stripes_);
  }
  [[nodiscard]] std::size_t connections() const { return connections_.size(); }
  /// Both ends must add their connections in the same order.
  void add(os::FileDescriptor socket);

  void set_depth(std::size_t depth) override;
  [[nodiscard]] bool has_room() const override { return end_ - oldest_ < depth_; }
  [[nodiscard]] bool is_flushed() const override { return end_ == 0; }
  std::byte* next_payload(std::size_t bytes) override { return entry(end_).memory.reserve(bytes); }
  void send(const call::Signature& signature, std::span<const std::byte> payload,
            bool payload_stays) override;
  bool flush() override;
  bool is_delivered() override;

  std::optional<const std::byte*> receive(std::span<std::byte> room) override;
  [[nodiscard]] const call::Signature* arriving() const override {
    return arriving_ ? &*arriving_ : nullptr;
  }
  const call::Signature* peek() override;
  void stop_awaiting() override;
  void consume() override;

  [[nodiscard]] bool is_broken() const override;
  Duration prepare_to_sleep(std::vector<os::PollEvent>& events) override;

 private:
  struct Outgoing {
    call::Signature signature;
    std::span<const std::byte> payload;
    AlignedBuffer memory;  ///< It holds the payload, unless the caller's memory does.
  };
  struct Stripe {
    std::size_t message = 0;
    std::size_t index = 0;  ///< This counts within the message.
    std::uint64_t number = 0;
  };
  struct Connection {
    TcpStream stream;
    std::optional<Stripe> sending{};
    bool is_full = false;  ///< It has had no room in the current `flush`.
  };

  bool send_stripe(std::size_t index);
  void receive_stripes(TcpStream& stream, std::span<std::byte> room);
  Outgoing& entry(std::size_t message) { return queue_[message % depth_]; }

  std::size_t stripes_;
  std::size_t& progress_;
  std::vector<Connection> connections_;
  // The first `depth_` entries are a ring buffer, which holds the messages from `oldest_` to
  // `end_`.
  std::vector<Outgoing> queue_;
  std::size_t depth_ = 0;
  std::size_t oldest_ = 0;
  std::size_t end_ = 0;
  Stripe next_;  // No connection has taken this stripe yet.

  // These describe the next message to be received.
  std::uint64_t first_number_ = 0;
  std::size_t expected_ = 0;  // It has this many stripes, or 0 before the first `receive`.
  std::size_t arrived_ = 0;
  std::optional<call::Signature> arriving_;
};

}  // namespace ringway::transport

// A network link over one or more TCP connections. A short message uses the first connection, and a
// long message is cut into one stripe for each connection. Both ends know the length of a message,
// so they cut it alike without exchanging anything.
#pragma once

#include <memory>
#include <vector>

#include "transport/network_link.hpp"
#include "transport/tcp/tcp_stream.hpp"

namespace ringway::transport {

class TcpLink final : public NetworkLink {
 public:
  /// A long message is cut into `stripes`. The link adds the bytes that it moves to `progress`.
  TcpLink(std::size_t stripes, std::size_t& progress) : stripes_(stripes), progress_(progress) {}

  /// Returns how many connections must have been added before a message of `bytes` is transferred.
  [[nodiscard]] std::size_t connections_for(std::size_t bytes) const {
    return bytes >= stripes_ * kMinStripeBytes ? stripes_ : 1;
  }
  [[nodiscard]] std::size_t connections() const { return streams_.size(); }
  /// Both ends must add their connections in the same order.
  void add(os::FileDescriptor connection);

  [[nodiscard]] bool has_room() const override;
  [[nodiscard]] bool is_flushed() const override;
  void send(const call::Signature& signature, std::span<const std::byte> payload,
            bool payload_stays) override;
  bool flush() override;

  bool receive(std::span<std::byte> payload) override;
  [[nodiscard]] const call::Signature* arriving() const override {
    return streams_.front()->arriving();
  }
  void consume() override;

  [[nodiscard]] bool is_broken() const override;
  Duration prepare_to_sleep(std::vector<os::PollEvent>& events) override;

 private:
  /// Each stripe adds a system call, which costs a fraction of the time to copy this many bytes.
  static constexpr std::size_t kMinStripeBytes = 32 * kKiB;

  std::size_t stripes_;
  std::size_t& progress_;
  std::vector<std::unique_ptr<TcpStream>> streams_;
};

}  // namespace ringway::transport

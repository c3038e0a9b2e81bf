#pragma once

#include <memory>
#include <vector>

#include "transport/network_link.hpp"
#include "transport/tcp/tcp_stream.hpp"

namespace ringway::transport {

/// A link over `lanes` TCP connections. A short message takes the first, and a long one is cut into
/// a stripe for each. Both ends tell which from its length.
class TcpLink final : public NetworkLink {
 public:
  /// Adds the bytes that it moves to `progress`.
  TcpLink(std::size_t lanes, std::size_t& progress) : lanes_(lanes), progress_(progress) {}

  /// How many connections a message needs. They must have been added, in order, before it goes.
  [[nodiscard]] std::size_t lanes_for(std::size_t bytes) const {
    return bytes >= lanes_ * kShortestStripe ? lanes_ : 1;
  }
  [[nodiscard]] std::size_t connections() const { return streams_.size(); }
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
  Duration prepare_to_sleep(std::vector<pollfd>& events) override;

 private:
  /// Copying this much costs several times the system call that it adds.
  static constexpr std::size_t kShortestStripe = 32 * kKiB;

  std::size_t lanes_;
  std::size_t& progress_;
  std::vector<std::unique_ptr<TcpStream>> streams_;
};

}  // namespace ringway::transport

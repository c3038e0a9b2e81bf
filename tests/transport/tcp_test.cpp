// Tests the striping of a TCP link without an executor. No call blocks, so one thread plays both
// ends of the link, over loopback.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <chrono>
#include <deque>
#include <memory>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include "os/socket.hpp"
#include "transport/tcp/tcp_link.hpp"

namespace ringway::transport {
namespace {

struct TcpPair {
  /// The first connection has a small send buffer, so it is often full when the others are not.
  TcpPair(std::size_t connections, std::size_t depth)
      : sender(std::make_unique<TcpLink>(connections, progress)), receiver(connections, progress) {
    const os::FileDescriptor listener = os::listen_at(os::Address::loopback());
    for (std::size_t index = 0; index < connections; ++index) {
      os::FileDescriptor socket = os::start_connect(os::Address::local_end(listener));
      EXPECT_EQ(os::await_connection(socket, std::chrono::seconds(10)), "");
      if (index == 0) os::set_option(socket, SOL_SOCKET, SO_SNDBUF, 128 * kKiB);
      sender->add(std::move(socket));
      os::FileDescriptor accepted;
      while (!accepted) accepted = os::accept_from(listener);
      receiver.add(std::move(accepted));
    }
    sender->set_depth(depth);
  }

  /// Returns true if the message arrives, and false if the link breaks first.
  bool receive(std::span<std::byte> room) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    while (std::chrono::steady_clock::now() < deadline) {
      if (sender) sender->flush();
      if (receiver.receive(room)) return true;
      if (receiver.is_broken()) return false;
    }
    ADD_FAILURE() << "The link neither delivered nor broke.";
    return false;
  }

  std::size_t progress = 0;
  std::unique_ptr<TcpLink> sender;
  TcpLink receiver;
};

std::vector<std::byte> numbered_bytes(std::size_t bytes, std::uint32_t number) {
  std::vector<std::byte> payload(bytes);
  for (std::size_t at = 0; at < bytes; ++at)
    payload[at] = static_cast<std::byte>(number + (at % 251));
  return payload;
}

TEST(Loopback, IsNotPacedAtEitherEnd) {
  const os::FileDescriptor listener = os::listen_at(os::Address::loopback());
  const os::FileDescriptor connected = os::start_connect(os::Address::local_end(listener));
  ASSERT_EQ(os::await_connection(connected, std::chrono::seconds(10)), "");
  os::FileDescriptor accepted;
  while (!accepted) accepted = os::accept_from(listener);
  for (const int socket : {connected.get(), accepted.get()}) {
    std::array<char, 17> name{};
    socklen_t length = name.size() - 1;
    if (getsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, name.data(), &length) != 0 || length < 5)
      GTEST_SKIP() << "this system does not tell its congestion control";
    EXPECT_STREQ(name.data(), "reno");
  }
}

TEST(TcpLink, KeepsLongAndShortMessagesWholeAndInOrder) {
  std::mt19937 random(15);
  for (const std::size_t connections : {1U, 2U, 3U}) {
    TcpPair pair(connections, 8);
    std::deque<std::size_t> in_flight;
    for (std::uint32_t sent = 0, received = 0; received < 150;) {
      if (in_flight.empty() || (random() % 3 != 0 && pair.sender->has_room())) {
        in_flight.push_back(random() % (random() % 2 == 0 ? 100 : 600 * kKiB));
        pair.sender->send({.sequence = sent}, numbered_bytes(in_flight.back(), sent), false);
        ++sent;
        continue;
      }
      std::vector<std::byte> room(in_flight.front());
      in_flight.pop_front();
      ASSERT_TRUE(pair.receive(room));
      ASSERT_EQ(pair.receiver.arriving()->sequence, received);
      ASSERT_TRUE(room == numbered_bytes(room.size(), received++));
      pair.receiver.consume();
    }
  }
}

TEST(TcpLink, DeliversWhatWasSentBeforeThePeerClosedAndBreaksAfterThat) {
  for (const std::size_t next_bytes : {std::size_t{8}, 64 * kKiB}) {
    TcpPair pair(2, 1);
    std::vector<std::byte> room(64 * kKiB);
    pair.sender->send({}, numbered_bytes(room.size(), 1), false);
    ASSERT_TRUE(pair.sender->is_flushed());
    pair.sender.reset();
    ASSERT_TRUE(pair.receive(room));
    EXPECT_TRUE(room == numbered_bytes(room.size(), 1));
    pair.receiver.consume();
    EXPECT_FALSE(pair.receive(std::span{room}.first(next_bytes)));
  }
}

TEST(TcpLink, BreaksIfAStripeIsCutOff) {
  TcpPair pair(2, 1);
  std::vector<std::byte> room(32 * kMiB);
  pair.sender->send({}, room, true);
  ASSERT_FALSE(pair.sender->is_flushed());
  pair.sender.reset();
  EXPECT_FALSE(pair.receive(room));
}

}  // namespace
}  // namespace ringway::transport

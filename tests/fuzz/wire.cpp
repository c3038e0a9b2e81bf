#include "fuzz/wire.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "runtime/control_message.hpp"
#include "runtime/membership.hpp"
#include "runtime/roll_call.hpp"
#include "runtime/shrink_note.hpp"
#include "transport/framed_socket.hpp"
#include "transport/handshake.hpp"
#include "transport/tcp_stream.hpp"

namespace ringway::test {
namespace {

constexpr int kRanks = 4;

void require(bool holds) {
  if (!holds) std::abort();
}

/// One end of a connection whose other end has sent `bytes`, and will send no more.
struct Line {
  explicit Line(std::string_view bytes) {
    std::array<int, 2> ends{};
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
    near = FileDescriptor([&] { return ends[0]; });
    far = FileDescriptor([&] { return ends[1]; });
    require(write(ends[1], bytes.data(), std::min(bytes.size(), 64 * kKiB)) >= 0);
    shutdown(ends[1], SHUT_WR);
  }
  FileDescriptor near;
  FileDescriptor far;
};

Card sample_card() {
  return {"a",    "kernel", "memory", {{Address::parse("[::1]:9"), 64}}, "inbox", "00ff",
          {0, 1}, 1024,     "token"};
}

void read_handshake(std::string_view bytes) {
  Line line(bytes);
  Handshake handshake = Handshake::as_listener(derive_key("secret", "test"), std::move(line.near));
  const Handshake::State state = handshake.finish(std::chrono::seconds{10});
  require(state == Handshake::State::wrong_key || state == Handshake::State::hung_up);
}

void read_frames(std::string_view bytes) {
  Line line(bytes);
  FramedSocket socket(std::move(line.near));
  while (const auto frame = socket.receive(kKiB)) require(frame->size() <= kKiB);
  require(!socket.broken().empty());
}

void read_data(std::string_view bytes) {
  Line line(bytes);
  std::size_t progress = 0;
  TcpStream stream(std::move(line.near), progress);
  for (std::array<std::byte, 17> payload{}; stream.receive(payload); stream.consume()) {
    require(!describe(*stream.arriving()).empty());
  }
}

void read_claim(std::string_view bytes) {
  RollCall roll(Claim::of(0, 2, Settings{}, sample_card()), 2);
  roll.add(Claim::parse(bytes));
  if (roll.is_spoilt()) return require(roll.fault().code() == ErrorCode::mismatch);
  const std::vector<Card> cards = roll.cards();
  require(roll.missing().empty() && !pair_rails(cards[1].rails, cards[0].rails).empty());
  from_hex(cards[1].ucx);
}

void read_greeting(std::string_view bytes) {
  const Greeting greeting = Greeting::parse(bytes, kRanks);
  require(greeting.from >= 0 && greeting.from < kRanks);
}

void read_control(std::string_view bytes) {
  const ControlMessage message = ControlMessage::parse(bytes, kRanks);
  const std::vector cards(kRanks, sample_card());
  if (message.failure) name_ranks(message.failure->ranks(), cards);
  if (message.answer && message.answer->signature) describe(*message.answer->signature);
  require(message.missed < kRanks && (!message.answer || message.answer->held_up_by < kRanks));
  require(ControlMessage::parse(message.serialize(), kRanks).serialize() == message.serialize());
}

void read_note(std::string_view bytes) {
  for (const auto& [rank, card] : ShrinkNote::parse(bytes, kRanks).decision) {
    require(rank >= 0 && rank < kRanks);
    Card::parse(card);
  }
}

constexpr std::array kReaders{read_handshake, read_frames,  read_data, read_claim,
                              read_greeting,  read_control, read_note};

}  // namespace

bool feed_wire(std::string_view input) {
  if (input.empty()) return false;
  try {
    kReaders[static_cast<unsigned char>(input[0]) % kReaders.size()](input.substr(1));
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

std::vector<std::string> wire_samples() {
  using namespace std::string_literals;
  const std::string card = sample_card().serialize();
  const ControlMessage control{Error(ErrorCode::timeout, "late", {1, 3}),
                               7,
                               Answer{7, true, Signature{.count = 5}, 2},
                               4,
                               1,
                               "note"};
  std::vector samples{std::string(64, 'x'),
                      "\0\0\0\2{}\0\0\0\0"s,
                      std::string(128, '\0'),
                      Claim::of(1, 2, Settings{}, sample_card()).serialize(),
                      Greeting{1, 3}.serialize(),
                      control.serialize(),
                      ShrinkNote{2, card, {{0, card}, {3, card}}, false}.serialize()};
  for (std::size_t reader = 0; reader < samples.size(); ++reader) {
    samples[reader].insert(samples[reader].begin(), static_cast<char>(reader));
  }
  return samples;
}

}  // namespace ringway::test

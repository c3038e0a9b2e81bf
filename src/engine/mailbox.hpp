// Pairs the messages that have arrived with the receives that have been posted.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/elements.hpp"
#include "engine/backend.hpp"

namespace ringway::engine {

/// This stands in place of the peer of a receive that takes a message from any rank.
inline constexpr int kAnyRank = -1;

inline std::size_t payload_bytes(const call::Signature& signature) {
  return signature.count * size_of(DataType{signature.type});
}

/// These are the checked arguments of a send or a receive.
struct Transfer {
  call::Signature signature;  ///< Its `detail` is the tag.
  int peer = kAnyRank;
  bool will_wait = false;  ///< The caller waits for the transfer at once, and must do so.
  std::byte* data = nullptr;
  std::size_t bytes = 0;

  [[nodiscard]] bool is_send() const { return signature.collective == Collective::send; }
};

/// A send or a receive that could not finish at once.
// NOLINTNEXTLINE(misc-multiple-inheritance): `Transfer` is plain data.
struct Message : Completion, Transfer {
  using List = std::list<std::shared_ptr<Message>>;

  explicit Message(const Transfer& transfer) : Transfer(transfer) { is_message = true; }

  List::iterator place{};   ///< This is its place among the unfinished messages.
  std::uint64_t order = 0;  ///< This is 0 unless it is a receive in the mailbox.
  bool has_data = false;    ///< The receive only waits for earlier ones from its source.
  /// Its `begin` has told a neighbour where all of the send's data is.
  bool is_left_to_receiver = false;
  Deadline issued{};            ///< Only a traced rank sets it.
  std::optional<Error> doom{};  ///< The receive can never be matched, and will end with this.
};

/// A message that arrived before its receive was posted.
struct Arrival {
  int source;
  call::Signature signature;
  std::uint64_t offer = 0;              ///< If this is not 0, the data is still with the sender.
  std::unique_ptr<std::byte[]> data{};  // NOLINT(*-avoid-c-arrays): a vector would clear it.
  bool is_complete = false;
  Message* receive = nullptr;  ///< This receive took the arrival while its data was under way.
};

/// A message goes to the earliest receive that fits it, and a receive takes the earliest message.
/// Each function that pairs them takes logarithmic time.
class Mailbox {
 public:
  /// The receive must stay alive until it has been taken or withdrawn.
  void post(Message& receive);
  /// Returns null if no receive fits.
  Message* take_receive(int source, std::uint64_t tag);
  void withdraw(Message& receive);
  /// Returns the posted receives whose peer is `peer`.
  [[nodiscard]] std::vector<Message*> receives_from(int peer) const;

  void store(std::shared_ptr<Arrival> arrival);
  /// Returns null if no arrival fits. `source` may be `kAnyRank`.
  std::shared_ptr<Arrival> take_arrival(int source, std::uint64_t tag);
  [[nodiscard]] std::size_t arrivals() const { return arrivals_.size(); }
  /// Returns a text such as "tag 7 from rank 0, tag 9 from rank 0", which is empty if nothing from
  /// `source` is stored.
  [[nodiscard]] std::string list_arrivals(int source) const;

 private:
  using Key = std::tuple<std::uint64_t, int, std::uint64_t>;  // It is a tag, a peer and an order.

  std::uint64_t orders_ = 0;
  std::map<Key, Message*> receives_;
  std::map<Key, std::shared_ptr<Arrival>> arrivals_;
  /// The key is the tag and the order of an arrival.
  std::map<std::pair<std::uint64_t, std::uint64_t>, int> sources_;
};

}  // namespace ringway::engine

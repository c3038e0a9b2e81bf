#pragma once

#include <list>
#include <vector>

#include "transport/handshake.hpp"

namespace ringway::transport {

/// Listeners that let in only those who know a key. Strangers cost a bounded number of descriptors
/// and bytes, whatever they send or do not send: the oldest makes way for the newest.
class Acceptor {
 public:
  Acceptor(std::vector<os::FileDescriptor> listeners, const Key& key)
      : listeners_(std::move(listeners)), key_(key) {}

  void add_events(std::vector<pollfd>& events) const;
  /// The connections that have proven themselves since the last call. It never blocks.
  std::vector<os::FileDescriptor> admit();
  void close();

  /// How many have tried with another key, or with garbage.
  [[nodiscard]] std::size_t turned_away() const { return turned_away_; }

 private:
  void accept(const os::FileDescriptor& listener);

  std::vector<os::FileDescriptor> listeners_;
  Key key_;
  std::list<Handshake> strangers_;
  std::size_t turned_away_ = 0;
};

}  // namespace ringway::transport

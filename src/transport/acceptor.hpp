// Accepts connections, and passes on only those whose client completes the handshake.
#pragma once

#include <list>
#include <vector>

#include "transport/handshake.hpp"

namespace ringway::transport {

/// Unauthenticated clients cost a bounded number of descriptors and bytes, whatever they send or
/// fail to send: when there are too many, the oldest is dropped. No call blocks.
class Acceptor {
 public:
  Acceptor(std::vector<os::FileDescriptor> listeners, const Key& key)
      : listeners_(std::move(listeners)), key_(key) {}

  /// Appends the events after which `accept_authenticated` may make progress.
  void add_events(std::vector<os::PollEvent>& events) const;
  /// Returns the connections whose handshake has succeeded since the last call.
  std::vector<os::FileDescriptor> accept_authenticated();
  /// Stops listening, and drops the unfinished handshakes.
  void close();

  /// Returns how many clients have sent a wrong proof, which includes those that sent garbage.
  [[nodiscard]] std::size_t rejected() const { return rejected_; }

 private:
  void start_handshakes(const os::FileDescriptor& listener);

  std::vector<os::FileDescriptor> listeners_;
  Key key_;
  std::list<Handshake> pending_;  // The oldest comes first.
  std::size_t rejected_ = 0;
};

}  // namespace ringway::transport

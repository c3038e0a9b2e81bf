// The interface to network links over UCX. The implementation is a module that is loaded at run
// time, so that only jobs which ask for UCX need it.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "transport/network_link.hpp"

namespace ringway::transport {

/// The UCP worker of one rank. The workers of a process share a context. It must outlive its links.
/// The module reports failures as `std::runtime_error`.
class UcxWorker {
 public:
  /// Loads the module if necessary. Throws an `Error` if UCX cannot be used. UCX is told to
  /// keep trying on a silent link for at least `host_timeout`.
  static std::unique_ptr<UcxWorker> open(Duration host_timeout);
  UcxWorker() = default;
  UcxWorker(const UcxWorker&) = delete;
  UcxWorker& operator=(const UcxWorker&) = delete;
  virtual ~UcxWorker() = default;

  /// Each direction of each link has a tag of its own.
  struct Tags {
    std::uint64_t outgoing;
    std::uint64_t incoming;
  };

  /// Returns the address that peers pass to `link_to`.
  [[nodiscard]] virtual std::vector<std::uint8_t> address() const = 0;
  /// No payload is longer than `message_bytes`. The link adds the bytes that it moves to
  /// `progress`.
  virtual std::unique_ptr<NetworkLink> link_to(std::span<const std::uint8_t> address, Tags tags,
                                               std::size_t message_bytes,
                                               std::size_t& progress) = 0;
};

/// This is the module's only export. `process` is the caller's process ID.
extern "C" [[gnu::visibility("default")]] UcxWorker* ringway_new_ucx_worker(Duration host_timeout,
                                                                            int process);

}  // namespace ringway::transport

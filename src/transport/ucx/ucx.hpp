// Links over UCX. The implementation is a module, so that only its users need UCX.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "transport/network_link.hpp"

namespace ringway::transport {

/// A rank's place in UCX's network. It must outlive its links. Its calls throw
/// `std::runtime_error`.
class UcxWorker {
 public:
  static std::unique_ptr<UcxWorker> open();
  UcxWorker() = default;
  UcxWorker(const UcxWorker&) = delete;
  UcxWorker& operator=(const UcxWorker&) = delete;
  virtual ~UcxWorker() = default;

  /// Each direction of each link has a tag of its own.
  struct Tags {
    std::uint64_t outgoing;
    std::uint64_t incoming;
  };

  [[nodiscard]] virtual std::vector<std::uint8_t> address() const = 0;
  /// The link adds the bytes that it moves to `progress`.
  virtual std::unique_ptr<NetworkLink> link_to(std::span<const std::uint8_t> address, Tags tags,
                                               std::size_t& progress) = 0;
};

/// The module's one export.
extern "C" [[gnu::visibility("default")]] UcxWorker* ringway_new_ucx_worker();

}  // namespace ringway::transport

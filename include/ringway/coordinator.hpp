// This header defines the server of a federation.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <ringway/export.h>
#include <ringway/merge.hpp>
#include <ringway/options.hpp>

namespace ringway {

/// Each party of a federation connects only to the coordinator, over mutual TLS. The coordinator
/// sees every party's payloads, reduces them, and sends the parties only the results.
class Coordinator {
 public:
  /// Listens at "host:port". `parties` are the common names of their certificates, in rank order.
  /// Only these options are used: certificate, key, authority, timeout and payload limit.
  RINGWAY_API Coordinator(std::string_view address, std::vector<std::string> parties,
                          const Options& options = {});
  RINGWAY_API Coordinator(Coordinator&& other) noexcept;
  RINGWAY_API Coordinator& operator=(Coordinator&& other) noexcept;
  RINGWAY_API ~Coordinator();

  /// Lets the parties ask for this merge in `all_reduce_v`. Call it before `run`.
  RINGWAY_API void add(NamedMerge merge);

  /// Serves one job on this thread, until all parties have left, and throws if it fails. That error
  /// may quote a party; the errors that the parties get never do. `log` is told of each party that
  /// joins and each connection that is rejected.
  RINGWAY_API void run(const std::function<void(std::string_view)>& log = {});

  /// Fails the job for all parties, and so ends `run`. Any thread may call it.
  RINGWAY_API void abort() noexcept;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ringway

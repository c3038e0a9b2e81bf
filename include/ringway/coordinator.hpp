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

/// The centre of a federation. Each party connects only to it, over mutual TLS. It sees every
/// party's payloads, reduces them, and gives the parties nothing but results.
class Coordinator {
 public:
  /// Listens at "host:port". `parties` are the common names of their certificates, in rank order.
  /// Of the options it uses the certificate, key, authority, timeout and payload limit.
  RINGWAY_API Coordinator(std::string_view address, std::vector<std::string> parties,
                          const Options& options = {});
  RINGWAY_API Coordinator(Coordinator&& other) noexcept;
  RINGWAY_API Coordinator& operator=(Coordinator&& other) noexcept;
  RINGWAY_API ~Coordinator();

  /// Lets the parties ask for this merge in `all_reduce_v`. Only before `run`.
  RINGWAY_API void add(NamedMerge merge);

  /// Serves one job on this thread, until all parties have left, and throws if it fails. Unlike the
  /// parties' errors, its own may quote a party. `log` hears who joins and who is turned away.
  RINGWAY_API void run(const std::function<void(std::string_view)>& log = {});

  /// Fails the job for all parties, and so ends `run`. Safe from any thread.
  RINGWAY_API void abort() noexcept;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ringway

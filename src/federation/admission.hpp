// Admits the parties of a federation, by the names in their certificates.
#pragma once

#include <functional>
#include <list>
#include <string>
#include <string_view>
#include <vector>

#include "federation/server.hpp"

namespace ringway::federation {

/// It is the server's doorkeeper for as long as it lives. So a connection that comes after the job
/// has started is still refused with a reason, and logged.
class Admission final : private Doorkeeper {
 public:
  using Log = std::function<void(std::string_view)>;

  Admission(os::FileDescriptor listener, transport::TlsContext& tls, Server& server, Log log);
  Admission(const Admission&) = delete;
  Admission& operator=(const Admission&) = delete;
  ~Admission() override { server_.set_doorkeeper(nullptr); }

  /// Waits until all parties have joined, and starts the job. Throws at the server's timeout.
  void admit_parties();

 private:
  /// A connection that has been accepted, but whose first message has not arrived.
  struct PendingConnection {
    transport::FramedSocket connection;
    std::string address;
  };

  void add_events(std::vector<os::PollEvent>& events) const override;
  void serve() override;

  void accept();
  void admit(PendingConnection& pending, const bootstrap::Json& hello);
  void log_refusal(const PendingConnection& pending, const std::string& reason) const;
  [[nodiscard]] std::vector<int> awaited() const;

  os::FileDescriptor listener_;
  transport::TlsContext& tls_;
  Server& server_;
  Log log_;
  std::vector<int> never_joined_;
  std::list<PendingConnection> pending_;
  bool has_news_ = false;  // A party has joined since the absent parties were last announced.
  bool has_started_ = false;
};

}  // namespace ringway::federation

// Mutual TLS. The implementation is a module, so that only a federation needs OpenSSL.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace ringway::transport {

/// The paths of PEM files.
struct Credentials {
  std::string certificate;
  std::string key;
  std::string authority;  ///< Who must have signed the other side's certificate.
};

/// One connection, on a socket that never blocks. The handshake happens within the first transfers.
class TlsSession {
 public:
  virtual ~TlsSession() = default;

  /// Both return the bytes moved: 0 if they must wait for the socket, or after a failure.
  virtual std::size_t write(std::string_view bytes) = 0;
  virtual std::size_t read(std::span<char> bytes) = 0;

  /// Empty while the connection works.
  [[nodiscard]] virtual const std::string& failure() const = 0;
  /// Whether to wait for room in the socket, and not only for input.
  [[nodiscard]] virtual bool needs_room(bool has_output) const = 0;
  /// The common name in the other side's verified certificate; empty unless it has exactly one.
  [[nodiscard]] virtual std::string peer_name() const = 0;
};

class TlsContext {
 public:
  static std::unique_ptr<TlsContext> load(const Credentials& credentials);
  virtual ~TlsContext() = default;

  virtual std::unique_ptr<TlsSession> accept(int socket) = 0;
  /// The other side's certificate must have `host` among its alternative names.
  virtual std::unique_ptr<TlsSession> connect(int socket, const std::string& host) = 0;
};

/// The module's one export. It throws `std::invalid_argument` for a file that cannot be used.
extern "C" [[gnu::visibility("default")]] TlsContext* ringway_new_tls_context(
    const Credentials& credentials);

}  // namespace ringway::transport

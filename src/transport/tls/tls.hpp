// The interface to mutually authenticated TLS. The implementation is a module that is loaded at run
// time, so that only a federation needs OpenSSL.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace ringway::transport {

/// Each member is the path of a PEM file.
struct Credentials {
  std::string certificate;
  std::string key;
  std::string authority;  ///< This authority must have signed the peer's certificate.
};

/// One connection on a non-blocking socket. The first reads and writes perform the TLS handshake.
class TlsSession {
 public:
  virtual ~TlsSession() = default;

  // These two return the bytes moved. That is 0 if they must wait for the socket, or after a
  // failure.
  virtual std::size_t write(std::string_view bytes) = 0;
  virtual std::size_t read(std::span<char> bytes) = 0;

  /// Returns why the connection has failed. The result is empty while the connection works.
  [[nodiscard]] virtual const std::string& failure() const = 0;
  /// Returns true if the caller must wait for the socket to be writable, as well as readable.
  [[nodiscard]] virtual bool needs_room(bool has_output) const = 0;
  /// Returns the common name in the peer's verified certificate, or an empty string unless the
  /// certificate has exactly one.
  [[nodiscard]] virtual std::string peer_name() const = 0;
};

/// A set of credentials from which sessions are made. A session does not own its socket.
class TlsContext {
 public:
  static std::unique_ptr<TlsContext> load(const Credentials& credentials);
  virtual ~TlsContext() = default;

  virtual std::unique_ptr<TlsSession> accept(int socket) = 0;
  /// The peer's certificate must have `host` among its subject alternative names.
  virtual std::unique_ptr<TlsSession> connect(int socket, const std::string& host) = 0;
};

/// This is the module's only export. It throws `std::invalid_argument` for an unusable file.
extern "C" [[gnu::visibility("default")]] TlsContext* ringway_new_tls_context(
    const Credentials& credentials);

}  // namespace ringway::transport

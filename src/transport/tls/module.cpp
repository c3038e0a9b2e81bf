// The TLS module: mutually authenticated TLS 1.3 through OpenSSL.
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <stdexcept>
#include <system_error>

#include "os/socket_io.hpp"
#include "transport/tls/tls.hpp"

namespace ringway::transport {
namespace {

template <class T>
using Owner = std::unique_ptr<T, void (*)(T*)>;

template <class T>
Owner<T> own(T* made, void (*release)(T*)) {
  if (made == nullptr) throw std::bad_alloc();
  return {made, release};
}

/// Returns the root cause of this thread's latest failure, and clears OpenSSL's error queue.
std::string take_cause() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* const reason = ERR_reason_error_string(code);
  return reason == nullptr ? "unknown cause" : reason;
}

/// OpenSSL's own socket output raises SIGPIPE, so this function replaces it. It drops the bytes for
/// a broken connection, so that the peer's last messages can still be read.
int send_without_sigpipe(BIO* output, const char* data, int size) {
  BIO_clear_retry_flags(output);
  const int socket = *static_cast<int*>(BIO_get_data(output));
  const os::IoResult sent = os::send_some(socket, std::as_bytes(std::span(data, size)));
  if (sent.failed()) return size;
  if (sent.bytes > 0) return static_cast<int>(sent.bytes);
  BIO_set_retry_write(output);
  return -1;
}

const BIO_METHOD* output_method() {
  static const BIO_METHOD* const kMethod = [] {
    auto method = own(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "socket without SIGPIPE"), BIO_meth_free);
    BIO_meth_set_write(method.get(), send_without_sigpipe);
    BIO_meth_set_ctrl(method.get(), [](BIO*, int command, long, void*) {
      return command == BIO_CTRL_FLUSH ? 1L : 0L;
    });
    return method.release();
  }();
  return kMethod;
}

class Session final : public TlsSession {
 public:
  Session(SSL_CTX* context, int socket) : socket_(socket), ssl_(own(SSL_new(context), SSL_free)) {
    SSL_set0_rbio(ssl(), own(BIO_new_socket(socket, BIO_NOCLOSE), BIO_free_all).release());
    SSL_set0_wbio(ssl(), own(BIO_new(output_method()), BIO_free_all).release());
    BIO_set_data(SSL_get_wbio(ssl()), &socket_);
  }

  [[nodiscard]] SSL* ssl() const { return ssl_.get(); }

  std::size_t write(std::string_view bytes) override { return transfer(SSL_write_ex, bytes); }
  std::size_t read(std::span<char> bytes) override { return transfer(SSL_read_ex, bytes); }

  [[nodiscard]] const std::string& failure() const override { return failure_; }

  [[nodiscard]] bool needs_room(bool has_output) const override {
    return SSL_want_write(ssl()) || (has_output && SSL_is_init_finished(ssl()) == 1);
  }

  [[nodiscard]] std::string peer_name() const override {
    const X509* const certificate = SSL_get0_peer_certificate(ssl());
    if (certificate == nullptr || SSL_is_init_finished(ssl()) != 1) return {};
    const X509_NAME* const subject = X509_get_subject_name(certificate);
    const int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
    if (index < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, index) >= 0) return {};
    unsigned char* text = nullptr;
    const int length =
        ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
    const Owner<unsigned char> owner(text, [](unsigned char* held) { OPENSSL_free(held); });
    return length < 0 ? std::string() : std::string(text, text + length);
  }

 private:
  std::size_t transfer(const auto& move, auto bytes) {
    if (!failure_.empty()) return 0;
    ERR_clear_error();
    std::size_t moved = 0;
    const int result = move(ssl(), bytes.data(), bytes.size(), &moved);
    const int error = SSL_get_error(ssl(), result);
    if (error == SSL_ERROR_ZERO_RETURN || error == SSL_ERROR_SYSCALL) {
      failure_ = "Connection closed";
    } else if (error == SSL_ERROR_SSL) {
      failure_ = "TLS: " + take_cause();
      if (const long verification = SSL_get_verify_result(ssl()); verification != X509_V_OK) {
        failure_.append(": ").append(X509_verify_cert_error_string(verification));
      }
    }
    return result == 1 ? moved : 0;
  }

  int socket_;
  Owner<SSL> ssl_;
  std::string failure_;
};

class Context final : public TlsContext {
 public:
  explicit Context(const Credentials& credentials) {
    SSL_CTX* const context = context_.get();
    SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    // Messages carry their lengths, so a truncated message is detected anyway.
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
    // By default, OpenSSL would ask at the terminal for the passphrase of a protected key.
    SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });

    ERR_clear_error();
    const auto& [certificate, key, authority] = credentials;
    require(SSL_CTX_use_certificate_chain_file(context, certificate.c_str()), certificate,
            "a PEM certificate");
    const char* const expected_key = "the certificate's PEM key, with no passphrase";
    require(SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM), key, expected_key);
    require(SSL_CTX_check_private_key(context), key, expected_key);
    require(SSL_CTX_load_verify_file(context, authority.c_str()), authority,
            "an authority's PEM certificate");
  }

  std::unique_ptr<TlsSession> accept(int socket) override {
    auto session = std::make_unique<Session>(context_.get(), socket);
    SSL_set_accept_state(session->ssl());
    return session;
  }

  std::unique_ptr<TlsSession> connect(int socket, const std::string& host) override {
    auto session = std::make_unique<Session>(context_.get(), socket);
    SSL_set_connect_state(session->ssl());
    // The common name identifies a party, so it must never be accepted as the coordinator's host.
    SSL_set_hostflags(session->ssl(), X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    require(host.empty() ? 0 : SSL_set1_host(session->ssl(), host.c_str()), host, "a host name");
    // An ingress routes by the server name. TLS does not allow an IP address there.
    if (!Owner<ASN1_OCTET_STRING>(a2i_IPADDRESS(host.c_str()), ASN1_OCTET_STRING_free)) {
      require(static_cast<int>(SSL_set_tlsext_host_name(session->ssl(), host.c_str())), host,
              "a server name");
    }
    return session;
  }

 private:
  static void require(int result, const std::string& what, const char* role) {
    if (result == 1) return;
    throw std::invalid_argument("cannot use '" + what + "' as " + role + ": " + take_cause());
  }

  Owner<SSL_CTX> context_ = own(SSL_CTX_new(TLS_method()), SSL_CTX_free);
};

}  // namespace

TlsContext* ringway_new_tls_context(const Credentials& credentials) {
  return new Context(credentials);
}

}  // namespace ringway::transport

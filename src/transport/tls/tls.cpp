#include "transport/tls/tls.hpp"

#include <stdexcept>

#include "base/errors.hpp"
#include "os/module.hpp"

namespace ringway::transport {

std::unique_ptr<TlsContext> TlsContext::load(const Credentials& credentials) {
  if (credentials.certificate.empty() || credentials.key.empty() || credentials.authority.empty()) {
    throw_invalid(
        "a federation needs a certificate, its private key and a certificate authority; set "
        "RINGWAY_CERTIFICATE, "
        "RINGWAY_KEY and RINGWAY_AUTHORITY");
  }
  try {
    const auto make = reinterpret_cast<decltype(&ringway_new_tls_context)>(
        os::load_symbol(RINGWAY_TLS_MODULE, "ringway_new_tls_context"));
    return std::unique_ptr<TlsContext>(make(credentials));
  } catch (const std::invalid_argument& error) {
    throw_invalid("{}", error.what());
  } catch (const Error& error) {
    throw Error(error.code(), fmt::format("a federation needs the TLS module: {}", error.what()));
  }
}

}  // namespace ringway::transport

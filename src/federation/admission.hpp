// The coordinator's first phase: it accepts connections and authenticates the parties.
#pragma once

#include "federation/server.hpp"

namespace ringway::federation {

using Log = std::function<void(std::string_view)>;

/// Gives each party the slot in `server` that the name in its certificate selects, and returns when
/// all parties have joined. Any other connection is refused and logged, and does not affect the
/// job. Throws if a party has not joined within the server's timeout.
void admit_parties(const os::FileDescriptor& listener, transport::TlsContext& tls, Server& server,
                   const Log& log);

}  // namespace ringway::federation

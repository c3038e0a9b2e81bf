#pragma once

#include "federation/server.hpp"

namespace ringway::federation {

using Log = std::function<void(std::string_view)>;

/// Seats each party in the hub as its certificate says, and returns when all are there. Any other
/// caller is turned away, and does no harm to the job.
void admit_parties(const os::FileDescriptor& listener, transport::TlsContext& tls, Server& server,
                   const Log& log);

}  // namespace ringway::federation

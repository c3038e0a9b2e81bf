#pragma once

#include "runtime/star/hub.hpp"

namespace ringway::star {

using Log = std::function<void(std::string_view)>;

/// Seats each party in the hub as its certificate says, and returns when all are there. Any other
/// caller is turned away, and does no harm to the job.
void admit_parties(const FileDescriptor& listener, TlsContext& tls, Hub& hub, const Log& log);

}  // namespace ringway::star

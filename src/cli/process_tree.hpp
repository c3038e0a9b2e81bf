#pragma once

namespace ringway::cli {

/// Kills and reaps all that descend from this process, which must be a subreaper.
void kill_descendants() noexcept;

}  // namespace ringway::cli

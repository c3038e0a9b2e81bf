// Why a collective may be slow.
#pragma once

#include <vector>

#include "explain/judgement.hpp"

namespace ringway::explain {

/// What NCCL's lines prove without any table.
std::vector<Suspect> proven_by(const NcclInfo& info);

/// Those that are proven, and for a slow table those that its figures resemble, the likeliest
/// first.
std::vector<Suspect> find_suspects(const Judgement& judgement);

}  // namespace ringway::explain

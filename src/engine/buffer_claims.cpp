#include "engine/buffer_claims.hpp"

#include <algorithm>
#include <bit>

namespace ringway::engine {
namespace {

std::shared_ptr<Completion> unfinished(const std::weak_ptr<Completion>& call) {
  std::shared_ptr<Completion> held = call.lock();
  if (held && held->done) held.reset();
  return held;
}

}  // namespace

[[gnu::noinline]] void BufferClaims::add(Bytes bytes, bool writes,
                                         const std::shared_ptr<Completion>& call) {
  if (bytes.empty()) return;
  if (size_ >= next_sweep_) sweep();
  const auto begin = reinterpret_cast<std::uintptr_t>(bytes.data());
  ungrouped_.push_back({begin, begin + bytes.size(), writes, call});
  widen_to(ungrouped_.back());
  ++size_;
}

void BufferClaims::widen_to(const Claim& claim) {
  lowest_ = std::min(lowest_, claim.begin);
  highest_ = std::max(highest_, claim.end);
}

std::shared_ptr<Completion> BufferClaims::search(std::uintptr_t begin, std::uintptr_t end,
                                                 bool writes) {
  for (Claim& claim : ungrouped_) {
    Claims& claims = groups_[{claim.writes, std::bit_ceil(claim.end - claim.begin)}];
    const std::uintptr_t key = claim.begin;
    claims.emplace(key, std::move(claim));
  }
  ungrouped_.clear();
  for (auto& [group, claims] : groups_) {
    if (!writes && !group.writes) continue;
    auto claim = claims.upper_bound(begin - std::min(begin, group.max_bytes));
    while (claim != claims.end() && claim->first < end) {
      if (claim->second.end <= begin) {
        ++claim;
      } else if (std::shared_ptr<Completion> call = unfinished(claim->second.call)) {
        return call;
      } else {
        claim = claims.erase(claim);
        --size_;
      }
    }
  }
  return nullptr;
}

/// Drops the claims of finished calls. The sweeps become rarer as the claims become more.
void BufferClaims::sweep() {
  lowest_ = UINTPTR_MAX;
  highest_ = 0;
  const auto has_ended = [](const Claim& claim) { return !unfinished(claim.call); };
  size_ -= std::erase_if(ungrouped_, has_ended);
  for (const Claim& claim : ungrouped_) widen_to(claim);
  for (auto group = groups_.begin(); group != groups_.end();) {
    Claims& claims = group->second;
    size_ -= std::erase_if(claims, [&](const auto& each) { return has_ended(each.second); });
    for (const auto& [begin, claim] : claims) widen_to(claim);
    group = claims.empty() ? groups_.erase(group) : std::next(group);
  }
  next_sweep_ = (2 * size_) + 2;
}

}  // namespace ringway::engine

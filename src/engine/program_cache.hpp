#pragma once

#include <algorithm>
#include <memory>
#include <unordered_map>
#include <vector>

#include "call/call.hpp"
#include "exec/layout.hpp"
#include "plan/tuner.hpp"

namespace ringway::engine {

/// Chooses, makes and compiles the schedule for each kind of call, once.
class ProgramCache {
 public:
  struct Entry {
    call::Signature signature;
    int root;
    bool in_place;
    std::vector<std::size_t> in_counts;
    std::vector<std::size_t> out_counts;
    exec::Program program;
  };

  /// With a `cluster`, which must have the hosts of all `peer_infos`, it plans for that.
  ProgramCache(const exec::Layout& layout, const std::shared_ptr<const fabric::Cluster>& cluster,
               std::span<const bootstrap::PeerInfo> peer_infos);

  /// `signature` has no sequence number. The reference is valid until the next `find`.
  const std::shared_ptr<const Entry>& find(const call::Call& call, const call::Signature& signature,
                                           bool in_place) {
    if (!latest_ || !serves(*latest_, call, signature, in_place)) [[unlikely]] {
      latest_ = look_up(call, signature, in_place);
    }
    return latest_;
  }

  /// Changes later choices, so all ranks must call it between the same two calls.
  void expect_shared_buffers();

  /// Null before the first call.
  [[nodiscard]] const Entry* latest() const { return latest_.get(); }

 private:
  static bool serves(const Entry& entry, const call::Call& call, const call::Signature& signature,
                     bool in_place) {
    return entry.signature == signature && entry.root == call.root && entry.in_place == in_place &&
           (call.purpose != call::Purpose::uneven ||
            (std::ranges::equal(entry.in_counts, call.in_counts) &&
             std::ranges::equal(entry.out_counts, call.out_counts)));
  }
  std::shared_ptr<const Entry> look_up(const call::Call& call, const call::Signature& signature,
                                       bool in_place);
  [[nodiscard]] Entry make(const call::Call& call, const call::Signature& signature, bool in_place);

  const exec::Layout& layout_;
  std::unique_ptr<plan::Tuner> tuner_;
  bool has_shared_buffers_ = false;
  std::shared_ptr<const Entry> latest_;
  std::unordered_map<std::uint64_t, std::shared_ptr<const Entry>> by_digest_;
};

}  // namespace ringway::engine

// The cache of compiled programs, which keeps planning off the path of a repeated call.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "call/call.hpp"
#include "exec/layout.hpp"
#include "plan/tuner.hpp"

namespace ringway::engine {

/// Chooses the algorithm, builds the schedule and compiles it, once for each distinct call.
class ProgramCache {
 public:
  /// A program, and the arguments for which it was compiled.
  struct Entry {
    call::Signature signature;
    int root;
    bool in_place;
    std::vector<std::size_t> in_counts;
    std::vector<std::size_t> out_counts;
    exec::Program program;
    std::optional<exec::Program> odd_program;  ///< See `plan::choose_for_odd_calls`.

    /// Returns the program for the call with this sequence number.
    [[nodiscard]] const exec::Program& program_at(std::uint32_t sequence) const {
      return odd_program && sequence % 2 == 1 ? *odd_program : program;
    }
  };

  /// This cache suits calls that have only one algorithm.
  explicit ProgramCache(const exec::Layout& layout) : layout_(layout) {}
  /// If the settings have a cluster, programs are planned for its fabric. Throws if the cluster
  /// lacks the host of a rank.
  ProgramCache(const exec::Layout& layout, const bootstrap::Settings& settings,
               std::span<const bootstrap::PeerInfo> peer_infos);

  /// Returns the program for a call, and compiles it if necessary. `signature` must have no
  /// sequence number yet. The reference is valid until the next `find`.
  const std::shared_ptr<const Entry>& find(const call::Call& call, const call::Signature& signature,
                                           bool in_place) {
    std::shared_ptr<const Entry>& entry = recent_[static_cast<std::size_t>(call.collective)];
    if (!entry || !matches(*entry, call, signature, in_place)) [[unlikely]] {
      entry = look_up(call, signature, in_place);
    }
    latest_ = entry.get();
    return entry;
  }

  /// Returns the entry of the latest call of this collective, or null.
  [[nodiscard]] const Entry* recent(Collective collective) const {
    return recent_[static_cast<std::size_t>(collective)].get();
  }

  /// Makes later choices assume that buffers may come from `allocate`. All ranks must choose alike,
  /// so they must call this function between the same two calls.
  void expect_shared_buffers();

  /// Returns the entry of the latest `find`. Returns null before the first, and when
  /// `expect_shared_buffers` has just emptied the cache.
  [[nodiscard]] const Entry* latest() const { return latest_; }

 private:
  static bool matches(const Entry& entry, const call::Call& call, const call::Signature& signature,
                      bool in_place) {
    return entry.signature == signature && entry.root == call.root && entry.in_place == in_place &&
           (call.purpose != call::Purpose::uneven ||
            (std::ranges::equal(entry.in_counts, call.in_counts) &&
             std::ranges::equal(entry.out_counts, call.out_counts)));
  }
  std::shared_ptr<const Entry> look_up(const call::Call& call, const call::Signature& signature,
                                       bool in_place);
  [[nodiscard]] Entry compile(const call::Call& call, const call::Signature& signature,
                              bool in_place);

  const exec::Layout& layout_;
  std::unique_ptr<plan::Tuner> tuner_;
  bool has_shared_buffers_ = false;
  /// Each collective has an entry, so a program that alternates between them needs no lookup.
  std::array<std::shared_ptr<const Entry>, kCollectives> recent_;
  const Entry* latest_ = nullptr;
  std::unordered_map<std::uint64_t, std::shared_ptr<const Entry>> by_digest_;
};

}  // namespace ringway::engine

// What `all_reduce_v` needs wherever its merge runs, on a rank or on a coordinator.
#pragma once

#include <string>

#include <ringway/merge.hpp>

#include "base/errors.hpp"
#include "transport/signature.hpp"

namespace ringway {

inline constexpr std::size_t kLongestMergeName = 255;

void check_merge_name(std::string_view name);
Signature signature_of(const NamedMerge& merge);

/// Runs a caller's merge. Each function throws a `Fault`, whose text continues a sentence about
/// whoever tried.
class GuardedMerge {
 public:
  GuardedMerge(const NamedMerge& merge, std::size_t limit) : merge_(merge), limit_(limit) {}

  /// `left` is of the ranks from `first` up to `middle`, and `right` of the rest up to `end`.
  [[nodiscard]] Bytes merge(ByteView left, ByteView right, int first, int middle, int end) const;
  [[nodiscard]] Bytes finish(Bytes merged) const;
  /// Of a rank's own payload.
  void check_size(std::size_t bytes) const { check_size(bytes, "gave a payload"); }

 private:
  void check_size(std::size_t bytes, const std::string& deed) const;
  Bytes attempt(const std::string& task, const std::function<Bytes()>& action) const;

  const NamedMerge& merge_;
  std::size_t limit_;
};

}  // namespace ringway

// This header defines the merge functions with which `all_reduce_v` reduces variable-size payloads.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace ringway {

using Bytes = std::vector<std::byte>;
using ByteView = std::span<const std::byte>;

/// A merge combines two payloads; `left` comes from the lower ranks. It need not be commutative. It
/// runs on the calling thread, may throw, and must not use the communicator.
using Merge = std::function<Bytes(ByteView left, ByteView right)>;

/// The ranks, and a federation's coordinator, know this merge by its name.
struct NamedMerge {
  std::string name;
  Merge merge{};  ///< A federation's parties may leave it empty, because the coordinator merges.
  /// If it is set, this function runs once on the final merge, and the ranks get only its result.
  std::function<Bytes(ByteView merged)> finish{};
};

}  // namespace ringway

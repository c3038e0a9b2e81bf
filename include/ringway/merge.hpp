// Reductions of payloads whose size varies.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace ringway {

using Bytes = std::vector<std::byte>;
using ByteView = std::span<const std::byte>;

/// Combines two payloads, of which `left` stands for the lower ranks. It need not commute. It runs
/// on the calling thread, may throw, and must not use the communicator.
using Merge = std::function<Bytes(ByteView left, ByteView right)>;

/// A merge that the ranks, and a federation's coordinator, know by name.
struct NamedMerge {
  std::string name;
  Merge merge{};  ///< A federation's parties may leave it out, since the coordinator's own runs.
  /// Optional. Runs once on the merge of all payloads, and the ranks get only what it returns.
  std::function<Bytes(ByteView merged)> finish{};
};

}  // namespace ringway

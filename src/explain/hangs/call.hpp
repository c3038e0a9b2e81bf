// A call of a training job, and the group in which it was made. All readers produce these.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/collective.hpp"

namespace ringway::explain::hangs {

inline constexpr int kMaxRanks = 1 << 18;
inline constexpr int kUnknown = -1;

/// Keeps one copy of each short text, because millions of calls share a few of them.
class TextPool {
 public:
  /// Returns a printable copy, which lives as long as the pool. Equal texts get the same address.
  const std::string* intern(std::string_view text);

 private:
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, const std::string*> by_original_;
};

/// A process group of PyTorch, or a communicator of NCCL.
struct Group {
  std::string name{};
  std::string description{};
  std::vector<int> members{};  ///< These are global ranks.
  bool has_all_members = false;
  /// A rank's calls on a GPU run in order, long after it has issued them. On a CPU they run at
  /// once.
  bool is_on_gpu = false;

  [[nodiscard]] bool is_default() const { return description == "default_pg"; }
};

struct Call {
  enum class State : std::uint8_t { unfinished, finished, unknown };

  /// The collectives of a group are numbered from 1. This is 0 for a message, or if it is unknown.
  std::int64_t sequence = 0;
  /// This counts the elements that all members must agree on, and is unknown if they may differ.
  std::int64_t elements = kUnknown;
  const std::string* type = nullptr;
  const std::string* source = nullptr;  ///< The user's source line, if it is known.
  int group = 0;
  int peer = kUnknown;  ///< The global rank at the other end of a message.
  std::optional<Collective> kind{};
  State state = State::unknown;
  bool is_retired = false;    ///< Its state is unknown only because it may have failed.
  bool is_overtaken = false;  ///< A later call of its rank has finished, so it was asynchronous.
  bool is_matched = false;    ///< The peer is known to have issued the other end of this message.

  [[nodiscard]] bool is_message() const { return kind && is_point_to_point(*kind); }
  [[nodiscard]] bool is_unfinished() const { return state == State::unfinished; }
  /// Returns true if no member can finish the call before all members have entered it.
  [[nodiscard]] bool synchronizes() const;
  /// Returns true if two members must not make these two calls under one number.
  [[nodiscard]] bool conflicts_with(const Call& other) const;
};

/// Reads any spelling of PyTorch or NCCL, such as "_all_gather_base", "ALLREDUCE" or "Recv".
std::optional<Collective> collective_spelled(std::string_view name);

/// Returns `Call::elements`, from the numbers of elements in a call's input and output.
std::int64_t agreed_elements(std::optional<Collective> kind, std::int64_t in, std::int64_t out);

}  // namespace ringway::explain::hangs

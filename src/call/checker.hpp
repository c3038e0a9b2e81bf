// Checks a rank's calls, and knows a call that differs from an earlier one only in its addresses.
#pragma once

#include <array>
#include <cstdint>

#include "call/call.hpp"

namespace ringway::call {

/// Gives the same results as `check_call`. It remembers the latest accepted call of each
/// collective, because a program that repeats a call should not pay for the whole check again.
class Checker {
 public:
  Checker(int rank, int ranks) : rank_(rank), ranks_(ranks) {}

  /// `buffers` must have its default value.
  void check(const Call& call, Signature& signature, Buffers& buffers) {
    const Precedent& precedent = precedents_[static_cast<std::size_t>(call.collective)];
    if (!precedent.covers(call)) [[unlikely]] {
      return check_anew(call, signature, buffers);
    }
    signature.assign(precedent.signature);
    buffers.input = static_cast<const std::byte*>(call.in.data);
    buffers.output = static_cast<std::byte*>(call.out.data);
    buffers.in_place = precedent.in_place;
  }

 private:
  struct Precedent {
    /// The default covers no call, because no accepted call has this purpose.
    Call call{.purpose = Purpose::refused};
    Signature signature;
    std::size_t in_bytes = 0;
    std::size_t out_bytes = 0;
    bool in_place = false;

    /// The result wraps round if the output comes first.
    static std::uintptr_t gap_of(const Call& call) {
      return reinterpret_cast<std::uintptr_t>(call.out.data) -
             reinterpret_cast<std::uintptr_t>(call.in.data);
    }

    [[nodiscard]] bool covers(const Call& next) const {
      // GCC loads adjacent fields at once if it compares them in turn, and then stalls because they
      // were stored apart. So `op` and `root` stand apart here.
      const bool differs = next.op != call.op || next.in.count != call.in.count ||
                           next.out.count != call.out.count || next.root != call.root ||
                           next.in.type != call.in.type || next.out.type != call.out.type ||
                           next.purpose != call.purpose || next.tag != call.tag;
      if (differs || next.custom != nullptr) return false;
      if ((next.in.data == nullptr && in_bytes > 0) || (next.out.data == nullptr && out_bytes > 0))
        return false;
      const std::uintptr_t gap = gap_of(next);
      if (in_place) return gap == gap_of(call);
      return in_bytes == 0 || out_bytes == 0 || (gap >= in_bytes && 0 - gap >= out_bytes);
    }
  };

  void check_anew(const Call& call, Signature& signature, Buffers& buffers);

  int rank_;
  int ranks_;
  std::array<Precedent, kCollectives> precedents_;
};

}  // namespace ringway::call

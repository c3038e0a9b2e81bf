// Finds the data of one instruction and one slice in the buffers of a run.
#pragma once

#include <cstddef>
#include <span>

#include "exec/run.hpp"

namespace ringway::exec {

/// The part of an instruction's data that lies in one slice.
template <Path kPath>
class SliceView {
 public:
  SliceView(const Run& run, const Instruction& instruction, std::size_t slice)
      : run_(run),
        program_(*run.program),
        extents_(instruction.extents.data(),
                 kPath == Path::general ? instruction.extents.size() : 1),
        index_(kPath == Path::small ? 0 : slice),
        skipped_(index_ * program_.stride) {
    for (const Extent& extent : extents_) count_ += extent.count(skipped_);
  }

  [[nodiscard]] std::size_t index() const { return index_; }
  [[nodiscard]] std::span<const Extent> extents() const { return extents_; }
  [[nodiscard]] const Extent& first() const { return extents_.front(); }
  /// Returns the number of elements in all the extents, or in one of them.
  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] std::size_t count(const Extent& extent) const {
    return kPath == Path::general ? extent.count(skipped_) : count_;
  }

  /// These return an extent's distance in bytes from the start of a buffer.
  [[nodiscard]] std::size_t input_offset(const Extent& extent) const {
    return (extent.input + skipped_) * program_.element_bytes;
  }
  [[nodiscard]] std::size_t output_offset(const Extent& extent) const {
    return (extent.output + skipped_) * program_.element_bytes;
  }
  [[nodiscard]] std::size_t scratch_offset(const Extent& extent) const {
    return (index_ % program_.scratch_areas * program_.scratch_bytes) +
           (extent.scratch * program_.partial_bytes);
  }

  [[nodiscard]] const std::byte* input(const Extent& extent) const {
    return run_.input + input_offset(extent);
  }
  [[nodiscard]] std::byte* output(const Extent& extent) const {
    return run_.output + output_offset(extent);
  }

 private:
  const Run& run_;
  const Program& program_;
  std::span<const Extent> extents_;
  std::size_t index_;
  std::size_t skipped_;  // The slice starts this many elements after the first.
  std::size_t count_ = 0;
};

}  // namespace ringway::exec

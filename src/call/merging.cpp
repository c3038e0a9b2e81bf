#include "call/merging.hpp"

#include "base/digest.hpp"
#include "base/errors.hpp"
#include "base/units.hpp"

namespace ringway::call {
namespace {

std::string name_range(int first, int end) {
  return end - first == 1 ? std::to_string(first) : fmt::format("{}-{}", first, end - 1);
}

/// The message is "<before> over the limit of 1 GiB (RINGWAY_PAYLOAD_LIMIT)<after>".
void check_size(std::size_t bytes, std::size_t limit, std::string_view before,
                std::string_view after = {}) {
  if (bytes <= limit) return;
  throw DetailedError(
      {ErrorCode::too_large, fmt::format("{} over the limit of {} (RINGWAY_PAYLOAD_LIMIT){}",
                                         before, format_bytes(limit), after)},
      fmt::format("{} bytes", bytes));
}

void run_guarded(const std::string& activity, std::size_t limit,
                 const std::function<std::size_t()>& action) {
  std::size_t bytes = 0;
  try {
    bytes = action();
  } catch (const std::exception& error) {
    throw DetailedError({ErrorCode::merge_failed, "failed in " + activity},
                        std::string(error.what()).substr(0, kKiB));
  } catch (...) {
    throw DetailedError({ErrorCode::merge_failed, "failed in " + activity},
                        "an exception of unknown type");
  }
  check_size(bytes, limit, "got a result", " from " + activity);
}

}  // namespace

void check_merge_name(std::string_view name) {
  if (name.empty() || name.size() > kMaxMergeNameLength) {
    throw_invalid("a merge's name must have from 1 to {} bytes", kMaxMergeNameLength);
  }
}

Signature merge_signature(std::string_view merge_name) {
  return {.detail = mix_text(0, merge_name),
          .collective = Collective::all_reduce,
          .purpose = Purpose::merge};
}

void check_payload_size(std::size_t bytes, std::size_t limit) {
  check_size(bytes, limit, "passed a payload");
}

void run_merge(const MergeRanges& ranges, std::size_t limit,
               const std::function<std::size_t()>& merge) {
  run_guarded(
      fmt::format("merging the payloads of ranks {} and {}",
                  name_range(ranges.first, ranges.middle), name_range(ranges.middle, ranges.end)),
      limit, merge);
}

Bytes GuardedMerge::merge(ByteView left, ByteView right, const MergeRanges& ranges) const {
  Bytes result;
  run_merge(ranges, limit_, [&] { return (result = merge_.merge(left, right)).size(); });
  return result;
}

Bytes GuardedMerge::finish(Bytes merged) const {
  if (!merge_.finish) return merged;
  run_guarded("finishing the merged payload", limit_,
              [&] { return (merged = merge_.finish(merged)).size(); });
  return merged;
}

}  // namespace ringway::call

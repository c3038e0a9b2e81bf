#include "call/merging.hpp"

#include "base/digest.hpp"
#include "base/errors.hpp"
#include "base/units.hpp"

namespace ringway::call {
namespace {

std::string name_run(int first, int end) {
  return end - first == 1 ? std::to_string(first) : fmt::format("{}-{}", first, end - 1);
}

void check_size(std::size_t bytes, std::size_t limit, const std::string& deed) {
  if (bytes <= limit) return;
  throw DetailedError(
      {ErrorCode::too_large,
       fmt::format("{} over the limit of {} (RINGWAY_PAYLOAD_LIMIT)", deed, format_bytes(limit))},
      fmt::format("{} bytes", bytes));
}

void attempt(const std::string& task, std::size_t limit,
             const std::function<std::size_t()>& action) {
  std::size_t bytes = 0;
  try {
    bytes = action();
  } catch (const std::exception& error) {
    throw DetailedError({ErrorCode::merge_failed, "failed in " + task},
                        std::string(error.what()).substr(0, kKiB));
  } catch (...) {
    throw DetailedError({ErrorCode::merge_failed, "failed in " + task},
                        "an exception of unknown type");
  }
  check_size(bytes, limit, "got, by " + task + ", a result");
}

}  // namespace

void check_merge_name(std::string_view name) {
  if (name.empty() || name.size() > kMaxMergeNameLength) {
    throw_invalid("a merge's name must have from 1 to {} bytes", kMaxMergeNameLength);
  }
}

Signature signature_of(std::string_view merge_name) {
  return {.detail = mix_text(0, merge_name),
          .collective = Collective::all_reduce,
          .purpose = Purpose::merge};
}

void check_payload_size(std::size_t bytes, std::size_t limit) {
  check_size(bytes, limit, "gave a payload");
}

void attempt_merge(const Merger& merger, std::size_t limit,
                   const std::function<std::size_t()>& merge) {
  attempt(fmt::format("merging the payloads of ranks {} and {}",
                      name_run(merger.first, merger.middle), name_run(merger.middle, merger.end)),
          limit, merge);
}

Bytes GuardedMerge::merge(ByteView left, ByteView right, const Merger& merger) const {
  Bytes result;
  attempt_merge(merger, limit_, [&] { return (result = merge_.merge(left, right)).size(); });
  return result;
}

Bytes GuardedMerge::finish(Bytes merged) const {
  if (!merge_.finish) return merged;
  attempt("finishing the merged payload", limit_,
          [&] { return (merged = merge_.finish(merged)).size(); });
  return merged;
}

}  // namespace ringway::call

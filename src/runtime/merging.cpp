#include "runtime/merging.hpp"

#include "base/digest.hpp"
#include "base/errors.hpp"
#include "base/units.hpp"

namespace ringway {
namespace {

std::string name_run(int first, int end) {
  return end - first == 1 ? std::to_string(first) : fmt::format("{}-{}", first, end - 1);
}

}  // namespace

void check_merge_name(std::string_view name) {
  if (name.empty() || name.size() > kLongestMergeName) {
    throw_invalid("a merge's name must have from 1 to {} bytes", kLongestMergeName);
  }
}

Signature signature_of(const NamedMerge& merge) {
  return {.detail = mix_text(0, merge.name),
          .collective = Collective::all_reduce,
          .purpose = Purpose::merge};
}

Bytes GuardedMerge::merge(ByteView left, ByteView right, int first, int middle, int end) const {
  return attempt(fmt::format("merging the payloads of ranks {} and {}", name_run(first, middle),
                             name_run(middle, end)),
                 [&] { return merge_.merge(left, right); });
}

Bytes GuardedMerge::finish(Bytes merged) const {
  if (!merge_.finish) return merged;
  return attempt("finishing the merged payload", [&] { return merge_.finish(merged); });
}

Bytes GuardedMerge::attempt(const std::string& task, const std::function<Bytes()>& action) const {
  Bytes result;
  try {
    result = action();
  } catch (const std::exception& error) {
    throw Fault({ErrorCode::merge_failed, "failed in " + task},
                std::string(error.what()).substr(0, kKiB));
  } catch (...) {
    throw Fault({ErrorCode::merge_failed, "failed in " + task}, "an exception of unknown type");
  }
  check_size(result.size(), "got, by " + task + ", a result");
  return result;
}

void GuardedMerge::check_size(std::size_t bytes, const std::string& deed) const {
  if (bytes <= limit_) return;
  throw Fault({ErrorCode::too_large, fmt::format("{} over the limit of {} (RINGWAY_PAYLOAD_LIMIT)",
                                                 deed, format_bytes(limit_))},
              fmt::format("{} bytes", bytes));
}

}  // namespace ringway

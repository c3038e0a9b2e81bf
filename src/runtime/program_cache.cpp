#include "runtime/program_cache.hpp"

#include <array>
#include <bit>
#include <numeric>
#include <utility>

#include "base/digest.hpp"
#include "base/elements.hpp"

namespace ringway {
namespace {

/// Bounds the memory of a caller whose sizes never repeat.
constexpr std::size_t kMostPrograms = 1024;

std::uint64_t mix_all(std::uint64_t digest, std::span<const std::uint64_t> words) {
  return std::accumulate(words.begin(), words.end(), digest, mix);
}

}  // namespace

std::shared_ptr<const ProgramCache::Entry> ProgramCache::look_up(const Call& call,
                                                                 const Signature& signature,
                                                                 bool in_place) {
  std::uint64_t digest = mix(mix(0, call.root), in_place ? 1 : 0);
  digest = mix_all(digest, std::bit_cast<std::array<std::uint64_t, 3>>(signature));
  digest = mix_all(mix_all(digest, call.in_counts), call.out_counts);
  if (by_digest_.size() > kMostPrograms) by_digest_.clear();
  std::shared_ptr<const Entry>& entry = by_digest_[digest];
  if (!entry || !serves(*entry, call, signature, in_place)) {
    entry = std::make_shared<const Entry>(make(call, signature, in_place));
  }
  return entry;
}

void ProgramCache::expect_shared_buffers() {
  if (std::exchange(has_shared_buffers_, true)) return;
  by_digest_.clear();
  latest_.reset();
}

ProgramCache::Entry ProgramCache::make(const Call& call, const Signature& signature,
                                       bool in_place) const {
  const Workload workload{.type = DataType{signature.type},
                          .op = call.op,
                          .count = signature.count,
                          .input_counts = call.in_counts,
                          .output_counts = call.out_counts,
                          .in_place = in_place};
  const bool counts_one_share = has_shares(call.collective) && call.purpose != Purpose::uneven;
  const std::size_t bytes =
      signature.count * size_of(workload.type) * (counts_one_share ? layout_.hosts->ranks() : 1);
  Conditions conditions = layout_.conditions;
  conditions.has_shared_buffers = has_shared_buffers_;
  conditions.widens = partial_type(workload.type, call.op) != workload.type;
  const Method method = choose_method(call.collective, bytes, conditions);
  const Schedule schedule = make_schedule(call.collective, method, layout_.order, call.root);
  return {.signature = signature,
          .root = call.root,
          .in_place = in_place,
          .in_counts = {call.in_counts.begin(), call.in_counts.end()},
          .out_counts = {call.out_counts.begin(), call.out_counts.end()},
          .method = method,
          .program = compile(schedule, workload, layout_.station)};
}

}  // namespace ringway

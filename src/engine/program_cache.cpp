#include "engine/program_cache.hpp"

#include <numeric>
#include <utility>

#include "base/digest.hpp"
#include "base/elements.hpp"
#include "base/format.hpp"
#include "schedule/direct.hpp"

namespace ringway::engine {
namespace {

/// The cache is emptied at this size, which bounds its memory when a caller's counts never repeat.
constexpr std::size_t kMaxPrograms = 1024;

std::uint64_t mix_all(std::uint64_t digest, std::span<const std::uint64_t> words) {
  return std::accumulate(words.begin(), words.end(), digest, mix);
}

}  // namespace

ProgramCache::ProgramCache(const exec::Layout& layout, const bootstrap::Settings& settings,
                           std::span<const bootstrap::PeerInfo> peer_infos)
    : layout_(layout) {
  const std::shared_ptr<const fabric::Cluster>& cluster = settings.cluster;
  if (!cluster) return;
  const schedule::Placement& placement = *layout.hosts;
  std::vector<int> hosts;
  std::vector<int> unknown;
  for (int host = 0; host < placement.hosts(); ++host) {
    const int rank = placement.ranks_on(host).front();
    if (hosts.emplace_back(plan::find_own_host(*cluster, peer_infos[rank].host)) == fabric::kNone)
      unknown.push_back(rank);
  }
  if (!unknown.empty()) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("RINGWAY_CLUSTER, {}, does not have the host of {}", cluster->name,
                            bootstrap::name_ranks(unknown, peer_infos)),
                unknown);
  }
  if (hosts.size() > 1 && !layout.selection.reproducible)
    tuner_ = std::make_unique<plan::Tuner>(cluster, placement, hosts, settings.connections);
}

[[gnu::noinline]] std::shared_ptr<const ProgramCache::Entry> ProgramCache::look_up(
    const call::Call& call, const call::Signature& signature, bool in_place) {
  std::uint64_t digest = mix(mix(0, call.root), in_place ? 1 : 0);
  digest = mix_all(digest, signature.words());
  digest = mix_all(mix_all(digest, call.in_counts), call.out_counts);
  if (by_digest_.size() > kMaxPrograms) by_digest_.clear();
  std::shared_ptr<const Entry>& entry = by_digest_[digest];
  if (!entry || !matches(*entry, call, signature, in_place)) {
    entry = std::make_shared<const Entry>(compile(call, signature, in_place));
  }
  return entry;
}

void ProgramCache::expect_shared_buffers() {
  if (std::exchange(has_shared_buffers_, true)) return;
  by_digest_.clear();
  recent_ = {};
  latest_ = nullptr;
}

ProgramCache::Entry ProgramCache::compile(const call::Call& call, const call::Signature& signature,
                                          bool in_place) {
  const std::size_t custom_bytes = signature.custom_bytes();
  const exec::Workload workload{
      .type = custom_bytes > 0 ? DataType::uint8 : DataType{signature.type},
      .op = call.op,
      .count = signature.count,
      .input_counts = call.in_counts,
      .output_counts = call.out_counts,
      .in_place = in_place,
      .custom_bytes = custom_bytes};
  const bool count_is_per_rank =
      has_blocks(call.collective) && call.purpose != call::Purpose::uneven;
  const std::size_t bytes = signature.count * std::max(custom_bytes, size_of(workload.type)) *
                            (count_is_per_rank ? layout_.hosts->ranks() : 1);
  plan::SelectionInputs conditions = layout_.selection;
  conditions.has_shared_buffers = has_shared_buffers_;
  conditions.widens = partial_type(workload.type, call.op) != workload.type;
  conditions.has_large_elements = custom_bytes > sizeof(double);
  std::shared_ptr<const schedule::Placement> order = layout_.order;
  if (tuner_ && !schedule::is_always_direct(call.collective)) {
    const auto& choice =
        tuner_->choose(call.collective, bytes, conditions, layout_.context.limits.message_bytes);
    conditions.forced = choice.algorithm;
    order = choice.order;
  }
  const auto program_of = [&](schedule::Method method) {
    exec::Program program =
        exec::compile(schedule::make_schedule(call.collective, method, order, call.root), workload,
                      layout_.context);
    program.algorithm = describe(call.collective, method);
    return program;
  };
  const schedule::Method method = plan::choose_method(call.collective, bytes, conditions);
  const auto odd_method = plan::choose_for_odd_calls(method, *conditions.placement);
  return {.signature = signature,
          .root = call.root,
          .in_place = in_place,
          .in_counts = {call.in_counts.begin(), call.in_counts.end()},
          .out_counts = {call.out_counts.begin(), call.out_counts.end()},
          .program = program_of(method),
          .odd_program = odd_method ? std::optional(program_of(*odd_method)) : std::nullopt};
}

}  // namespace ringway::engine

// An engine's all_reduce_v: payloads go up the merge tree, and the result is broadcast.
#include <array>

#include "base/errors.hpp"
#include "runtime/engine.hpp"
#include "runtime/merging.hpp"
#include "schedule/merge_tree.hpp"

namespace ringway {

Bytes Engine::all_reduce_v(ByteView payload, const NamedMerge& merge) {
  require_usable();
  driver_.wait_until_idle();
  watchdog_.throw_if_failed();
  Signature call = signature_of(merge);
  if (!merge.merge) call.purpose = Purpose::refused;
  log_.record(call);
  if (!merge.merge) throw_invalid("all_reduce_v: the merge is an empty function");

  try {
    Bytes result = merge_up(payload, GuardedMerge(merge, settings_.payload_limit), call);
    std::array size{result.size()};
    run_part({.collective = Collective::broadcast, .in = size, .out = size}, call);
    result.resize(size[0]);
    if (!result.empty()) {
      run_part({.collective = Collective::broadcast, .in = result, .out = result}, call);
    }
    return result;
  } catch (const Fault& fault) {
    throw Error(watchdog_.blame_self(fault.code(), fault.full_text()));
  } catch (const std::bad_alloc&) {
    throw Error(watchdog_.blame_self(ErrorCode::system, "has no memory left for a payload"));
  }
}

/// Returns the finished result on rank 0, and nothing elsewhere.
Bytes Engine::merge_up(ByteView payload, const GuardedMerge& merge, const Signature& call) {
  merge.check_size(payload.size());
  Bytes merged;
  for (const Step& step : merge_tree(size_).steps(rank_)) {
    if (const Operand& source = step.sources.back(); source.place == Place::peer) {
      merged = merge.merge(payload, receive_payload(source.peer, call), rank_, source.peer,
                           end_of_subtree(source.peer, size_));
      payload = merged;
    }
    if (const Operand& target = step.targets.front(); target.place == Place::peer) {
      send_payload(payload, target.peer, call);
      return {};
    }
  }
  if (size_ == 1) merged.assign(payload.begin(), payload.end());
  return merge.finish(std::move(merged));
}

void Engine::send_payload(ByteView payload, int to, const Signature& call) {
  run_part({.collective = Collective::send, .in = std::array{payload.size()}, .root = to}, call);
  if (!payload.empty()) run_part({.collective = Collective::send, .in = payload, .root = to}, call);
}

Bytes Engine::receive_payload(int from, const Signature& call) {
  std::array<std::size_t, 1> size{};
  run_part({.collective = Collective::receive, .out = size, .root = from}, call);
  Bytes payload(size[0]);
  if (!payload.empty()) {
    run_part({.collective = Collective::receive, .out = payload, .root = from}, call);
  }
  return payload;
}

/// Runs an ordinary call whose messages carry the signature of the `whole` that it is part of.
void Engine::run_part(const Call& part, const Signature& whole) {
  Run run;
  check_call(part, rank_, size_, run.signature, run);
  run.program = &programs_.find(part, run.signature, run.in_place)->program;
  run.signature = whole;
  driver_.finish(run);
}

}  // namespace ringway

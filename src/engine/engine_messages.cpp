// The engine's sends and receives, and `close`, which accounts for them.
#include <array>
#include <numeric>

#include "engine/engine.hpp"

namespace ringway::engine {
namespace {

/// Returns a run's two buffers, and whether it may write to each.
std::array<std::pair<std::span<const std::byte>, bool>, 2> uses_of(const exec::Run& run) {
  const std::span input = run.input_bytes();
  const std::span<const std::byte> output = run.output_bytes();
  if (!run.in_place) return {{{input, false}, {output, true}}};
  // Only the root of a broadcast has both buffers, and it leaves them as they are.
  const bool writes = run.signature.collective != Collective::broadcast;
  return {{{input.size() > output.size() ? input : output, writes}, {}}};
}

}  // namespace

/// The path of a message that finishes at once is inlined whole. Its other branches are not.
[[gnu::flatten]] std::shared_ptr<Completion> Engine::issue_message(const call::Call& call,
                                                                   bool will_wait) {
  require_usable();
  watchdog_.throw_if_failed();
  Transfer transfer;
  transfer.will_wait = will_wait;
  call::Buffers buffers;
  call::check_message(call, rank_, size_, transfer.signature, buffers);
  if (call.purpose != call::Purpose::any_source) transfer.peer = call.root;
  transfer.data = transfer.is_send() ? const_cast<std::byte*>(buffers.input) : buffers.output;
  transfer.bytes = payload_bytes(transfer.signature);
  const std::span bytes{transfer.data, transfer.bytes};
  if (!progress_.is_idle()) [[unlikely]] {
    await_collectives_in(bytes, !transfer.is_send());
  }
  digest_at_latest_message_ = log_.digest();
  std::shared_ptr<Message> message = messages_.issue(transfer);
  if (message && !will_wait && !message->done) {
    message_claims_.add(bytes, !transfer.is_send(), message);
  }
  return message;
}

[[gnu::flatten, gnu::noinline]] void Engine::run_and_wait(const call::Call& call) {
  const std::shared_ptr<Completion> request =
      is_point_to_point(call.collective) ? issue_message(call, /*will_wait=*/true) : start(call);
  if (!request) return;
  wait(*request);
  if (const auto& failure = request->failure) throw Error(*failure);
}

[[gnu::noinline]] void Engine::await_messages_in(const exec::Run& run) {
  for (const auto& [bytes, writes] : uses_of(run)) await_claims(message_claims_, bytes, writes);
  watchdog_.throw_if_failed();
}

/// A program that sends no message never pays for the claims of its collectives.
[[gnu::noinline]] void Engine::await_collectives_in(std::span<const std::byte> bytes, bool writes) {
  for (const std::shared_ptr<Request>& request : progress_.list_new_requests()) {
    for (const auto& [used, is_written] : uses_of(request->run)) {
      collective_claims_.add(used, is_written, request);
    }
  }
  await_claims(collective_claims_, bytes, writes);
}

void Engine::await_claims(BufferClaims& claims, std::span<const std::byte> bytes, bool writes) {
  while (const std::shared_ptr<Completion> call = claims.find(bytes, writes)) wait(*call);
}

void Engine::wait_until_unused(std::span<const std::byte> bytes) {
  progress_.wait_until_idle();
  await_claims(message_claims_, bytes, /*writes=*/true);
}

bool Engine::cancel(Completion& call) {
  return call.is_message && messages_.cancel(static_cast<Message&>(call));
}

/// The signature carries a digest of all earlier calls, so `close` finds any mismatch that a rank
/// has not seen yet because it only sent data.
void Engine::close() {
  if (closed_) return;
  require_usable();
  const std::vector<std::uint64_t> sends = messages_.begin_close();
  std::array count{std::reduce(sends.begin(), sends.end())};
  run({.collective = Collective::all_reduce,
       .in = count,
       .out = count,
       .purpose = call::Purpose::close,
       .tag = log_.digest()});
  const bool has_messages = count[0] > 0;
  try {
    if (has_messages) {
      run({.collective = Collective::reduce_scatter,
           .in = sends,
           .out = count,
           .purpose = call::Purpose::close});
      messages_.await_arrivals(count[0]);
    }
    messages_.end_close();
    if (has_messages) run({.collective = Collective::barrier, .purpose = call::Purpose::close});
  } catch (const Error& error) {
    closed_ = error.code() == ErrorCode::mismatch;
    throw;
  }
  messages_.wait_until_idle();
  closed_ = true;
}

}  // namespace ringway::engine

#include "engine/engine.hpp"

#include <thread>

#include "base/errors.hpp"
#include "base/names.hpp"

namespace ringway::engine {

using namespace std::chrono_literals;

Engine::Engine(bootstrap::JoinResult joined, bootstrap::Settings settings, const exec::Load& load)
    : Backend(joined.rank, static_cast<int>(joined.peer_infos.size())),
      settings_(std::move(settings)),
      peer_infos_(std::move(joined.peer_infos)),
      former_ranks_(std::move(joined.former_ranks)),
      load_(load),
      layout_(peer_infos_, rank_, settings_, load),
      programs_(layout_, settings_, peer_infos_),
      control_(rank_, peer_infos_, settings_, std::move(joined.endpoint.listeners), log_),
      watchdog_(rank_, peer_infos_, settings_, control_),
      links_file_(obtain_shared_file(joined.endpoint.inbox)),
      message_links_file_(obtain_shared_file(joined.endpoint.inbox)),
      local_heap_(
          std::make_shared<transport::LocalHeap>(obtain_shared_file(joined.endpoint.inbox))),
      heap_(obtain_shared_file(joined.endpoint.inbox), local_heap_),
      tracer_(settings_.trace.empty()
                  ? nullptr
                  : std::make_unique<exec::Tracer>(settings_.trace, rank_, peer_infos_,
                                                   layout_.neighbours)),
      messages_({settings_, peer_infos_, layout_, load_, message_links_file_, heap_, control_,
                 tracer_.get()}),
      links_(links_file_, layout_, peer_infos_, std::move(joined.endpoint.ucx), control_, watchdog_,
             control::Circuit::collectives),
      executor_(links_, heap_, watchdog_, size_, load.oversubscribed_here, settings_.direct_reads,
                tracer_.get()),
      progress_(executor_, links_, watchdog_, load) {
  if (!layout_.spans_numa_nodes) return;
  links_.shm().claim_queues();
  for (int local = 0; local < links_.neighbours(); ++local) {
    await_at_start_up(links_.rank_of_neighbour(local), [&] {
      if (!links_.shm().has_claimed(local)) std::this_thread::sleep_for(1ms);
      return links_.shm().has_claimed(local);
    });
  }
}

/// No link closes until both circuits have delivered their data. Otherwise a peer would take the
/// closed link of a rank that still answers for a fault of the network.
Engine::~Engine() {
  try {
    messages_.finish();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The kernel still tries to deliver the rest.
  }
}

/// Calls `is_ready`, which may sleep, until it returns true or the communicator fails. A failed
/// communicator must still be built, because the survivors need it to shrink. Its first call will
/// report the failure.
void Engine::await_at_start_up(int rank, const std::function<bool()>& is_ready) {
  try {
    for (control::Stall stall; !watchdog_.has_failed() && !is_ready();) {
      watchdog_.check(stall, call::Signature{}, rank, control::LinkState::plain);
    }
  } catch (const Error&) {
    if (!watchdog_.has_failed()) throw;
  }
}

/// Returns the next of this host's shared files. The first rank on the host creates the file,
/// and passes its descriptor to the others.
os::FileDescriptor Engine::obtain_shared_file(os::FileInbox& inbox) {
  const int first = layout_.neighbours.front();
  if (rank_ == first) {
    os::FileDescriptor file = os::create_shared_file();
    // If a rank is already gone, the first call that needs that rank reports it.
    for (const int neighbour : std::span{layout_.neighbours}.subspan(1)) {
      os::FileInbox::deliver(file, peer_infos_[neighbour].inbox);
    }
    return file;
  }
  os::FileDescriptor file;
  await_at_start_up(first, [&] { return static_cast<bool>(file = inbox.collect(20ms)); });
  return file ? std::move(file) : os::create_shared_file();
}

void Engine::run(const call::Call& call) {
  // Collectives run in the order issued, so a blocking one queues behind any that were started.
  if (is_point_to_point(call.collective) || !progress_.is_idle()) return run_and_wait(call);
  run_here(call);
}

[[gnu::flatten, gnu::noinline]] void Engine::run_here(const call::Call& call) {
  if (const ProgramCache::Entry* const recent = programs_.recent(call.collective))
    executor_.anticipate(recent->program_at(log_.next_sequence()));
  exec::Run run;
  prepare(call, run);
  progress_.finish(run);
}

std::shared_ptr<Completion> Engine::start(const call::Call& call) {
  if (is_point_to_point(call.collective)) {
    if (auto message = issue_message(call, /*will_wait=*/false)) return message;
    auto sent = std::make_shared<Completion>();
    sent->done.store(true, std::memory_order_relaxed);
    return sent;
  }
  auto request = std::make_shared<Request>();
  request->keeps_program_alive = prepare(call, request->run);
  progress_.start(request);
  return request;
}

void Engine::wait_until(const Completion& call, Deadline deadline) {
  if (call.done) return;
  if (call.is_message) return messages_.wait(static_cast<const Message&>(call), deadline);
  progress_.wait(call, deadline);
}

/// Checks a collective, numbers it and fills in `run`. Returns the cache entry that owns the
/// program.
inline const std::shared_ptr<const ProgramCache::Entry>& Engine::prepare(const call::Call& call,
                                                                         exec::Run& run) {
  require_usable();
  watchdog_.throw_if_failed();
  try {
    checker_.check(call, run.signature, run);
  } catch (const Error&) {
    record_refused_call(call.collective);
    throw;
  }
  const auto& entry = programs_.find(call, run.signature, run.in_place);
  run.program = &entry->program_at(log_.next_sequence());
  if (!messages_.is_idle()) [[unlikely]] {
    await_messages_in(run);
  }
  log_.record(run.signature);
  return entry;
}

void Engine::set_timeout(Duration timeout) {
  require_usable();
  progress_.wait_until_idle();
  const auto paused = messages_.pause();
  settings_.timeout = timeout;
}

void Engine::record_refused_call(Collective collective) {
  if (is_point_to_point(collective)) return;
  call::Signature refused{.collective = collective, .purpose = call::Purpose::refused};
  log_.record(refused);
}

/// A *part* is one step of a larger call, such as a transfer within `all_reduce_v`. It takes no
/// sequence number, and its messages carry the signature of the `whole` call.
const std::shared_ptr<const ProgramCache::Entry>& Engine::prepare_part(const call::Call& part,
                                                                       const call::Signature& whole,
                                                                       exec::Run& run) {
  call::check_call(part, rank_, size_, run.signature, run);
  const auto& entry = programs_.find(part, run.signature, run.in_place);
  run.program = &entry->program;
  run.signature = whole;
  return entry;
}

void Engine::run_part(const call::Call& part, const call::Signature& whole) {
  exec::Run run;
  prepare_part(part, whole, run);
  progress_.finish(run);
}

void Engine::abort(std::string_view reason) {
  if (is_orphan()) throw_unusable();
  watchdog_.blame_self(ErrorCode::aborted, fmt::format("aborted{}{}", reason.empty() ? "" : ": ",
                                                       reason.substr(0, kKiB)));
  links_.wake();
}

std::string Engine::transport(int rank, int other) const {
  if (layout_.share_memory(rank, other)) return "shared-memory";
  return settings_.uses_ucx() ? "ucx" : "tcp";
}

std::string Engine::last_algorithm() const {
  if (digest_at_latest_message_ == log_.digest()) return std::string(name_of(Algorithm::direct));
  const ProgramCache::Entry* const latest = programs_.latest();
  if (latest == nullptr) return "";
  if (latest->signature.purpose == call::Purpose::gpu) return std::string(offload_library_);
  return latest->program.algorithm;
}

}  // namespace ringway::engine

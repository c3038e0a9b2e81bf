#include "runtime/engine.hpp"

#include "base/errors.hpp"

namespace ringway {

using namespace std::chrono_literals;

Engine::Engine(Meeting meeting, Settings settings, const Load& load)
    : Backend(meeting.rank, static_cast<int>(meeting.cards.size())),
      settings_(std::move(settings)),
      cards_(std::move(meeting.cards)),
      former_ranks_(std::move(meeting.former_ranks)),
      load_(load),
      layout_(cards_, rank_, settings_, load),
      programs_(layout_, settings_.cluster, cards_),
      messages_(size_),
      control_(rank_, cards_, settings_, std::move(meeting.endpoint.listeners), log_),
      watchdog_(rank_, cards_, settings_, control_),
      file_(std::make_shared<const FileDescriptor>(obtain_shared_file(meeting.endpoint.inbox))),
      links_(*file_, layout_, cards_, std::move(meeting.endpoint.ucx), control_, watchdog_),
      heap_(file_, links_.memory().bytes()),
      executor_(links_, heap_, watchdog_, size_, load.crowded_here,
                settings_.trace.empty()
                    ? nullptr
                    : std::make_unique<Tracer>(settings_.trace, rank_, cards_, layout_.neighbours)),
      driver_(executor_, links_, watchdog_, load.crowded_here) {}

/// The first of the neighbours makes it and hands it to the others.
FileDescriptor Engine::obtain_shared_file(FileInbox& inbox) {
  const int first = layout_.neighbours.front();
  if (rank_ == first) {
    FileDescriptor file = create_shared_file();
    // A neighbour that is gone already is named by the first call that needs it.
    for (const int neighbour : std::span{layout_.neighbours}.subspan(1)) {
      FileInbox::deliver(file, cards_[neighbour].inbox);
    }
    return file;
  }
  try {
    for (Stall stall;; watchdog_.check(stall, Signature{}, first, /*link_is_broken=*/false)) {
      if (FileDescriptor file = inbox.collect(20ms)) return file;
    }
  } catch (const Error&) {
    if (!watchdog_.has_failed()) throw;
  }
  // The first call will say what happened, and the survivors need this communicator to shrink.
  return create_shared_file();
}

void Engine::run(const Call& call) {
  if (!driver_.is_idle()) [[unlikely]] {
    const std::shared_ptr<Completion> errand = start(call);
    driver_.wait(*errand);
    if (const auto& failure = errand->failure) throw Error(*failure);
    return;
  }
  Run run;
  prepare(call, run);
  driver_.finish(run);
}

std::shared_ptr<Completion> Engine::start(const Call& call) {
  auto errand = std::make_shared<Errand>();
  errand->keeps_program_alive = prepare(call, errand->run);
  if (is_point_to_point(call.collective)) errand->peer = call.root;
  errand->is_send = call.collective == Collective::send;
  driver_.start(errand);
  return errand;
}

inline const std::shared_ptr<const ProgramCache::Entry>& Engine::prepare(const Call& call,
                                                                         Run& run) {
  require_usable();
  watchdog_.throw_if_failed();
  const bool is_message = is_point_to_point(call.collective);
  try {
    check_call(call, rank_, size_, run.signature, run);
  } catch (const Error&) {
    refuse_call(call.collective);
    throw;
  }
  const auto& entry = programs_.find(call, run.signature, run.in_place);
  run.program = &entry->program;
  if (is_message) {
    MessageCounts& counts = messages_[call.root];
    run.signature.sequence =
        ++(call.collective == Collective::send ? counts.sent : counts.received);
    run.signature.collective = Collective::send;
  } else {
    log_.record(run.signature);
  }
  return entry;
}

void Engine::set_timeout(Duration timeout) {
  require_usable();
  driver_.wait_until_idle();
  settings_.timeout = timeout;
}

void Engine::refuse_call(Collective collective) {
  if (is_point_to_point(collective)) return;
  Signature refused{.collective = collective, .purpose = Purpose::refused};
  log_.record(refused);
}

/// A part is an ordinary call whose messages carry the signature of the `whole` that it serves.
const std::shared_ptr<const ProgramCache::Entry>& Engine::prepare_part(const Call& part,
                                                                       const Signature& whole,
                                                                       Run& run) {
  check_call(part, rank_, size_, run.signature, run);
  const auto& entry = programs_.find(part, run.signature, run.in_place);
  run.program = &entry->program;
  run.signature = whole;
  return entry;
}

void Engine::run_part(const Call& part, const Signature& whole) {
  Run run;
  prepare_part(part, whole, run);
  driver_.finish(run);
}

void Engine::abort(std::string_view reason) {
  if (is_orphan()) refuse_all_calls();
  watchdog_.blame_self(ErrorCode::aborted, fmt::format("aborted{}{}", reason.empty() ? "" : ": ",
                                                       reason.substr(0, kKiB)));
  links_.wake();
}

std::string Engine::transport(int rank, int other) const {
  if (layout_.share_memory(rank, other)) return "shared-memory";
  return settings_.uses_ucx() ? "ucx" : "tcp";
}

std::string Engine::last_algorithm() const {
  const ProgramCache::Entry* const latest = programs_.latest();
  if (latest == nullptr) return "";
  if (latest->signature.purpose == Purpose::gpu) return "nccl";
  return latest->program.algorithm;
}

}  // namespace ringway

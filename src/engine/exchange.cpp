#include "engine/exchange.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "transport/shm/small_messages.hpp"

namespace ringway::engine {
namespace {

using call::Purpose;

/// A stored message takes about this much memory besides its data.
constexpr std::size_t kArrivalBytes = 256;

std::size_t cost_of(const call::Signature& signature) {
  return payload_bytes(signature) + kArrivalBytes;
}

std::size_t cost_of(const Transfer& transfer) { return transfer.bytes + kArrivalBytes; }

bool is_eager_with_tag_of(const Transfer& receive, const call::Signature& sent) {
  return sent.purpose == Purpose::plain && sent.detail == receive.signature.detail;
}

bool has_elements_of(const Transfer& receive, const call::Signature& sent) {
  return sent.count == receive.signature.count && sent.type == receive.signature.type;
}

/// All ranks get the same result. docs/api.md states these limits.
std::size_t share_of_each_sender(const exec::Layout& layout) {
  constexpr std::size_t kAllShares = 256 * kMiB;
  constexpr std::size_t kMinShare = 256 * kKiB;
  constexpr std::size_t kMaxShare = 32 * kMiB;
  // A share that is much more than a link holds would gain no speed.
  constexpr std::size_t kMaxMessages = 128;
  return std::min(std::clamp(kAllShares / layout.hosts->ranks(), kMinShare, kMaxShare),
                  kMaxMessages * layout.context.limits.message_bytes);
}

void aim(exec::Run& run, const exec::Program& program, const call::Signature& signature,
         std::byte* data, std::uint32_t sequence = 0) {
  run.program = &program;
  run.signature.assign(signature, sequence);
  if (program.collective == Collective::send) {
    run.input = data;
  } else {
    run.output = data;
  }
}

}  // namespace

Exchange::Exchange(const Context& context, control::Watchdog& watchdog)
    : rank_(context.layout.context.rank),
      share_(share_of_each_sender(context.layout)),
      load_(context.load),
      context_(context.layout.context),
      peer_infos_(context.peer_infos),
      control_(context.control),
      watchdog_(watchdog),
      links_(context.file, context.layout, context.load.oversubscribed_here, context.peer_infos,
             context.control, watchdog),
      executor_(links_.data(), context.heap, watchdog, /*ranks=*/1,
                context.load.oversubscribed_here, context.settings.direct_reads, context.tracer),
      programs_(context.layout),
      peers_(context.peer_infos.size()) {}

Exchange::Peer& Exchange::peer_of(int rank) {
  if (!peers_[rank]) [[unlikely]] {
    add_peer(rank);
  }
  return *peers_[rank];
}

[[gnu::noinline]] void Exchange::add_peer(int rank) {
  Peer& peer = *(peers_[rank] = std::make_unique<Peer>());
  peer.rank = rank;
  // A trace records the steps of programs.
  if (rank == rank_ || !links_.is_neighbour(rank) || executor_.is_traced()) return;
  // The other end may use a program, and that must have the same single message.
  const std::size_t longest = context_.limits.message_bytes / kCacheLine * kCacheLine;
  peer.small_below = std::min(longest, transport::kSmallSlotBytes) + 1;
  peer.as_receiver.receivers = {context_.local_ranks[rank]};
  peer.as_receiver.may_transfer = context_.is_near(rank);
  peer.as_sender.senders = {{context_.local_ranks[rank], 1}};
}

[[gnu::noinline]] void Exchange::activate(Peer& peer) {
  if (peer.rank == rank_ || std::exchange(peer.is_active, true)) return;
  peer.stall.reset();
  active_.push_back(&peer);
}

[[gnu::noinline]] std::shared_ptr<Message> Exchange::add(const Transfer& transfer) {
  const std::shared_ptr<Message>& message =
      unfinished_.emplace_back(std::make_shared<Message>(transfer));
  message->place = std::prev(unfinished_.end());
  return message;
}

/// The message may be destroyed here.
void Exchange::finish(Message& message) {
  ++links().progress();
  message.done = true;
  unfinished_.erase(message.place);
}

void Exchange::note_move(Peer& peer) {
  ++peer.moves;
  ++moves_;
  peer.stall.reset();
}

std::shared_ptr<Message> Exchange::begin(const Transfer& transfer) {
  watchdog_.throw_if_failed();
  if (transfer.is_send()) return try_send_small(transfer) ? nullptr : begin_send(transfer);
  if (transfer.will_wait) return try_receive_small(transfer) ? nullptr : begin_receive(transfer);
  std::shared_ptr<Message> receive = add(transfer);
  submit(*receive);
  return receive;
}

void Exchange::enqueue(Message::List messages) {
  const auto first = messages.begin();
  for (auto place = first; place != messages.end(); ++place) (*place)->place = place;
  if (messages.empty()) return;
  unfinished_.splice(unfinished_.end(), messages);
  for (auto place = first; place != unfinished_.end();) submit(**place++);
}

[[gnu::noinline]] void Exchange::submit(Message& message) {
  if (executor_.is_traced() && message.issued == Deadline{}) message.issued = Clock::now();
  ++links().progress();
  if (!message.is_send()) return post(message);
  Peer& peer = peer_of(message.peer);
  ++peer.sends;
  if (peer.rank == rank_) return send_to_self(message);
  peer.queued.push_back(&message);
  activate(peer);
  is_busy_ = true;
}

void Exchange::progress() {
  watchdog_.throw_if_failed();
  links_.service();
  if (listens_to_all()) {
    const std::span senders = links_.senders();
    for (std::size_t step = 0; step < senders.size() && listens_to_all(); ++step) {
      const int rank = senders[next_sender_++ % senders.size()];
      const bool is_under_way = peers_[rank] && peers_[rank]->incoming;
      if (is_under_way || links_.peek(rank, /*lingers=*/false) == nullptr) continue;
      activate(peer_of(rank));
      advance_receives(peer_of(rank));
    }
  }
  for (Peer* const peer : active_) serve(*peer);
  is_busy_ = false;
  std::erase_if(active_, [this](Peer* peer) {
    const bool is_peer_busy = is_busy(*peer);
    is_busy_ |= is_peer_busy;
    peer->is_active = is_peer_busy || peer->posted > 0 || peer->outgoing;
    return !peer->is_active;
  });
  if (last_arrival_ != nullptr && arrivals_ == awaited_arrivals_ &&
      std::ranges::all_of(active_, [](const Peer* peer) { return peer->matched.empty(); })) {
    finish(*std::exchange(last_arrival_, nullptr));
  }
}

void Exchange::progress_towards(const Message& message) {
  if (message.order != 0 && !is_busy_ && message.peer != kAnyRank && message.peer != rank_ &&
      links_.is_neighbour(message.peer)) {
    links_.peek(message.peer, /*lingers=*/true);
  }
  progress();
}

void Exchange::serve(Peer& peer) {
  advance_receives(peer);
  advance_sends(peer);
  if (peer.owes_receipt) report(peer);
}

bool Exchange::is_busy(const Peer& peer) {
  const bool has_chores = !links_.flush_receipts(peer.rank) || peer.owes_receipt || peer.incoming;
  const bool has_to_send = (peer.outgoing && !peer.outgoing->run.awaits_only_readers()) ||
                           !peer.queued.empty() || !peer.offered.empty();
  return has_to_send || !peer.matched.empty() || (has_chores && !peer.has_left);
}

Exchange::Sleep Exchange::prepare_to_sleep(Duration longest, Duration if_mixed) {
  Sleep sleep{{}, longest};
  bool awaits_neighbour = false;
  const auto include = [&](int rank, exec::MessageLinks::Interest interest) {
    if (links_.is_neighbour(rank)) {
      awaits_neighbour = true;
    } else {
      sleep.longest =
          std::min(sleep.longest, links_.prepare_to_sleep(rank, interest, sleep.events));
    }
  };
  for (const Peer* const peer : active_) {
    // A send whose program is running has no use for a receipt yet.
    const bool awaits_receipt =
        !peer->outgoing && (!peer->offered.empty() || peer->is_short_of_share);
    include(peer->rank, {peer->incoming || listens_to(*peer), awaits_receipt});
  }
  for (const int rank : listens_to_all() ? links_.senders() : std::span<const int>{}) {
    if (!peers_[rank] || !peers_[rank]->is_active) include(rank, {.messages = true});
  }
  if (awaits_neighbour && !sleep.events.empty()) sleep.longest = std::min(sleep.longest, if_mixed);
  return sleep;
}

/// A program serves all tags.
const std::shared_ptr<const ProgramCache::Entry>& Exchange::program_for(
    Collective collective, int rank, const call::Signature& signature) {
  return programs_.find(
      {.collective = collective, .root = rank},
      {.count = signature.count, .collective = collective, .type = signature.type},
      /*in_place=*/false);
}

/// Advances a run that `fail_all` does not know of. If there is nothing else to do, a caller that
/// will wait anyway spins here, which is quicker than taking turns.
bool Exchange::advance_alone(exec::Run& run, Effort effort) {
  try {
    if (effort == Effort::one_step) return executor_.advance_briefly(run);
    if (executor_.advance(run)) return true;
    if (effort != Effort::waits || has_work()) return false;
    std::size_t seen = links().progress();
    for (Spinner spinner(load_); spinner.spin();) {
      if (executor_.advance(run)) return true;
      if (std::exchange(seen, links().progress()) != links().progress()) spinner.reset();
    }
    return false;
  } catch (const std::exception&) {
    executor_.abandon(run);
    throw;
  }
}

bool Exchange::advance(Peer& peer, Flow& flow) {
  const std::size_t before = links().progress();
  const bool is_finished = executor_.advance_briefly(flow.run);
  // A stream of messages that nobody asks for must not put off the timeout for ever.
  if (links().progress() != before && (flow.message != nullptr || !is_finished)) note_move(peer);
  return is_finished;
}

void Exchange::open_flow(std::optional<Flow>& flow, Collective collective, int rank,
                         const call::Signature& signature, std::byte* data, Message* message) {
  const auto& entry = program_for(collective, rank, signature);
  flow = {.run = {}, .keeps_program_alive = entry, .message = message};
  aim(flow->run, entry->program, signature, data);
  const bool has_waited = collective == Collective::receive || signature.purpose != Purpose::plain;
  if (executor_.is_traced() && message != nullptr && has_waited) {
    executor_.trace_wait(flow->run, message->issued);
  }
}

// Sending.

/// A small message to a neighbour is a single copy, so it needs no program for its length.
bool Exchange::try_send_small(const Transfer& transfer) {
  Peer& peer = peer_of(transfer.peer);
  const std::size_t cost = cost_of(transfer);
  if (transfer.bytes >= peer.small_below || peer.has_sends() || !can_afford(peer, cost))
    return false;
  links().shm().link(peer.as_receiver.receivers.front()).prefetch_next_cell(transfer.bytes);
  links().shm().prefetch_next_slot(transfer.bytes);
  call::Signature signature;
  signature.assign(transfer.signature, peer.sequence + 1);
  transport::ShmCall call;
  if (!transport::send_small<1>(executor_.shm(), call, peer.as_receiver, signature,
                                {transfer.data, transfer.bytes})) {
    return false;
  }
  ++peer.sequence;
  ++peer.sends;
  peer.spent += cost;
  ++links().progress();
  return true;
}

/// Copying what fits into a link takes less time than handing it to another thread. The first step
/// of a longer send to a neighbour may be all that is needed, because it may lend the buffer.
Exchange::Effort Exchange::effort_for(const Transfer& send, const exec::Program& program) const {
  if (send.will_wait) return Effort::waits;
  if (!links_.is_neighbour(send.peer))
    return program.slices <= 1 ? Effort::all_that_is_ready : Effort::none;
  return program.slices <= schedule::kLinkDepth ? Effort::all_that_is_ready : Effort::one_step;
}

/// A send that finishes here needs neither an allocation nor a queue.
[[gnu::flatten, gnu::noinline]] std::shared_ptr<Message> Exchange::begin_send(
    const Transfer& transfer) {
  Peer& peer = peer_of(transfer.peer);
  const std::size_t cost = cost_of(transfer);
  const bool goes_first = peer.rank != rank_ && !peer.has_sends();
  if (goes_first && can_afford(peer, cost)) {
    const auto& entry = program_for(Collective::send, peer.rank, transfer.signature);
    const Effort effort = effort_for(transfer, entry->program);
    if (effort != Effort::none && links_.can_send(peer.rank, entry->program.max_message_bytes)) {
      exec::Run run;
      aim(run, entry->program, transfer.signature, transfer.data, ++peer.sequence);
      run.is_started_send = !transfer.will_wait;
      ++peer.sends;
      peer.spent += cost;
      if (advance_alone(run, effort)) return nullptr;
      peer.outgoing = {.run = run, .keeps_program_alive = entry};
      std::shared_ptr<Message> send = add(transfer);
      peer.outgoing->message = send.get();
      send->is_left_to_receiver = run.awaits_only_readers();
      activate(peer);
      is_busy_ |= !send->is_left_to_receiver;
      return send;
    }
  }
  std::shared_ptr<Message> send = add(transfer);
  submit(*send);
  // If two ranks offer before they ask for each other's data, they begin to read at the same time.
  if (goes_first && is_long(cost)) begin_next_send(peer);
  return send;
}

bool Exchange::can_afford(Peer& peer, std::size_t cost) {
  const auto fits = [&] { return peer.spent - peer.heard.freed + cost <= share_; };
  if (is_long(cost)) return false;
  if (!fits()) links_.read_receipt(peer.rank, peer.heard);
  return fits();
}

void Exchange::send_to_self(Message& send) {
  Peer& self = peer_of(rank_);
  const std::size_t cost = cost_of(send);
  send.signature.sequence = ++self.sequence;
  if (Message* const receive = take_receive(self, send.signature)) {
    deliver(self, *receive, send.data);
  } else if (self.receipt.taken - self.receipt.freed + cost > share_) {
    self.offered[++self.offers_made] = &send;
    store(self, send.signature, self.offers_made);
    return;
  } else {
    const std::shared_ptr<Arrival> arrival = store(self, send.signature, 0);
    std::copy_n(send.data, send.bytes, arrival->data.get());
    arrival->is_complete = true;
    account(self, cost, 0);
  }
  finish(send);
}

/// Returns false if no send can go out now. Data that the receiver wants goes first.
bool Exchange::begin_next_send(Peer& peer) {
  const auto try_to_open = [&](Message& send, Purpose purpose) {
    const auto& entry = program_for(Collective::send, peer.rank, send.signature);
    if (!links_.can_send(peer.rank, entry->program.max_message_bytes)) return false;
    if (purpose == Purpose::plain) send.signature.sequence = ++peer.sequence;
    call::Signature signature = send.signature;
    signature.purpose = purpose;
    open_flow(peer.outgoing, Collective::send, peer.rank, signature, send.data, &send);
    peer.outgoing.value().run.is_started_send = !send.will_wait;
    return true;
  };
  peer.is_short_of_share = false;
  if (!peer.offered.empty()) {
    links_.read_receipt(peer.rank, peer.heard);
    if (const auto wanted = peer.offered.find(peer.heard.wanted); wanted != peer.offered.end()) {
      if (!try_to_open(*wanted->second, Purpose::offered)) return false;
      peer.offered.erase(wanted);
      return true;
    }
  }
  if (peer.queued.empty()) return false;

  Message& send = *peer.queued.front();
  if (const std::size_t cost = cost_of(send); can_afford(peer, cost)) {
    if (!try_to_open(send, Purpose::plain)) return false;
    peer.spent += cost;
  } else if (!is_long(cost) && peer.spent - peer.heard.taken >= share_ / 4) {
    peer.is_short_of_share = true;
    return false;
  } else {
    send.signature.sequence = peer.sequence + 1;
    call::Signature offer = send.signature;
    offer.purpose = Purpose::offer;
    if (!links_.send_signature(peer.rank, offer)) return false;
    ++peer.sequence;
    peer.offered[++peer.offers_made] = &send;
    note_move(peer);
  }
  peer.queued.pop_front();
  return true;
}

void Exchange::advance_sends(Peer& peer) {
  while (peer.outgoing || begin_next_send(peer)) {
    if (!peer.outgoing) continue;
    if (!advance(peer, *peer.outgoing)) return;
    Message& send = *peer.outgoing->message;
    peer.outgoing.reset();
    finish(send);
  }
}

// Receiving.

/// Peeks at the next message, and spins for it as `advance_alone` does.
const call::Signature* Exchange::await_next(int rank) {
  for (Spinner spinner(load_);;) {
    const call::Signature* const next = links_.peek(rank, /*lingers=*/true);
    if (next != nullptr || has_work() || !spinner.spin()) return next;
    links_.service();
  }
}

/// Returns whether nothing else has a claim to the peer's next message. A receive that matches that
/// message may then bypass the mailbox.
bool Exchange::is_next(const Peer& peer) const {
  return !listens_to(peer) && peer.stored == 0 && !peer.incoming && peer.matched.empty();
}

void Exchange::count_bypass(Peer& peer, const Transfer& transfer) {
  ++peer.arrivals;
  ++arrivals_;
  account(peer, cost_of(transfer), cost_of(transfer));
}

bool Exchange::try_receive_small(const Transfer& transfer) {
  if (transfer.peer == kAnyRank) return false;
  Peer& peer = peer_of(transfer.peer);
  if (transfer.bytes >= peer.small_below || !is_next(peer)) return false;
  const auto fits = [&](const call::Signature& sent) {
    return is_eager_with_tag_of(transfer, sent) && has_elements_of(transfer, sent);
  };
  const auto copy = [&](const std::byte* payload) {
    kernels::copy_small(transfer.data, payload, transfer.bytes);
  };
  if (!transport::receive_small(executor_.shm(), peer.as_sender, transfer.bytes, fits, copy))
    return false;
  ++links().progress();
  count_bypass(peer, transfer);
  return true;
}

[[gnu::flatten, gnu::noinline]] std::shared_ptr<Message> Exchange::begin_receive(
    const Transfer& transfer) {
  const Deadline issued = executor_.is_traced() ? Clock::now() : Deadline{};
  const auto through_mailbox = [&] {
    std::shared_ptr<Message> receive = add(transfer);
    receive->issued = issued;
    submit(*receive);
    return receive;
  };
  if (transfer.peer == kAnyRank || transfer.peer == rank_) return through_mailbox();
  Peer& peer = peer_of(transfer.peer);
  if (!is_next(peer)) return through_mailbox();
  if (transfer.bytes < peer.small_below) {
    const bool is_done = await_next(peer.rank) != nullptr && try_receive_small(transfer);
    return is_done ? nullptr : through_mailbox();
  }

  // All that does not depend on the message is done while that is still under way.
  const auto& entry = program_for(Collective::receive, peer.rank, transfer.signature);
  exec::Run run;
  aim(run, entry->program, transfer.signature, transfer.data);
  const call::Signature* const sent = await_next(peer.rank);
  if (sent == nullptr || !is_eager_with_tag_of(transfer, *sent)) return through_mailbox();
  check_match(transfer, peer.rank, *sent);
  if (!links_.can_receive(peer.rank, entry->program.max_message_bytes)) return through_mailbox();
  run.signature.assign(*sent);
  count_bypass(peer, transfer);
  if (executor_.is_traced()) executor_.trace_wait(run, issued);
  if (advance_alone(run, Effort::waits)) return nullptr;
  peer.incoming = {.run = run, .keeps_program_alive = entry};
  std::shared_ptr<Message> receive = add(transfer);
  peer.incoming->message = receive.get();
  match(peer, *receive, run.signature);
  return receive;
}

void Exchange::check_match(const Transfer& receive, int source, const call::Signature& sent) {
  if (has_elements_of(receive, sent)) return;
  call::Signature mine = receive.signature;
  mine.sequence = sent.sequence;
  watchdog_.mismatch(mine, source, sent);
}

void Exchange::post(Message& receive) {
  const std::shared_ptr<Arrival> arrival =
      mailbox_.take_arrival(receive.peer, receive.signature.detail);
  if (!arrival) {
    mailbox_.post(receive);
    ++(receive.peer == kAnyRank ? posted_for_any_ : peer_of(receive.peer).posted);
    if (receive.peer != kAnyRank) activate(peer_of(receive.peer));
    return;
  }
  Peer& peer = peer_of(arrival->source);
  --peer.stored;
  match(peer, receive, arrival->signature);
  if (arrival->offer != 0) return want(peer, arrival->offer, receive);
  account(peer, 0, cost_of(arrival->signature));
  if (arrival->is_complete) return deliver(peer, receive, arrival->data.get());
  arrival->receive = &receive;
}

void Exchange::unpost(const Message& receive) {
  --(receive.peer == kAnyRank ? posted_for_any_ : peer_of(receive.peer).posted);
}

/// Counts a new message, and returns the receive that it belongs to, or null.
Message* Exchange::take_receive(Peer& peer, const call::Signature& sent) {
  ++peer.arrivals;
  ++arrivals_;
  Message* const receive = mailbox_.take_receive(peer.rank, sent.detail);
  if (receive == nullptr) return nullptr;
  unpost(*receive);
  match(peer, *receive, sent);
  return receive;
}

[[gnu::noinline]] void Exchange::match(Peer& peer, Message& receive, const call::Signature& sent) {
  check_match(receive, peer.rank, sent);
  receive.peer = peer.rank;
  peer.matched.push_back(&receive);
  note_move(peer);
  activate(peer);
  is_busy_ = true;
}

std::shared_ptr<Arrival> Exchange::store(Peer& peer, const call::Signature& sent,
                                         std::uint64_t offer) {
  auto arrival = std::make_shared<Arrival>(Arrival{peer.rank, sent, offer});
  // NOLINTNEXTLINE(*-avoid-c-arrays)
  if (offer == 0) arrival->data = std::make_unique_for_overwrite<std::byte[]>(payload_bytes(sent));
  mailbox_.store(arrival);
  ++peer.stored;
  if (is_closing_) control_.local_status().record_unreceived(peer.rank);
  return arrival;
}

void Exchange::deliver(Peer& peer, Message& receive, const std::byte* data) {
  if (receive.bytes > 0) std::memmove(receive.data, data, receive.bytes);
  complete(peer, receive);
}

/// The receives of one source finish in the order in which they found their messages.
void Exchange::complete(Peer& peer, Message& receive) {
  receive.has_data = true;
  for (; !peer.matched.empty() && peer.matched.front()->has_data; peer.matched.pop_front()) {
    peer.matched.front()->source = peer.rank;
    finish(*peer.matched.front());
  }
}

void Exchange::want(Peer& peer, std::uint64_t offer, Message& receive) {
  if (peer.rank == rank_) {
    Message& send = *peer.offered.extract(offer).mapped();
    deliver(peer, receive, send.data);
    return finish(send);
  }
  peer.wanted.emplace_back(offer, &receive);
  if (peer.wanted.size() > 1) return;
  peer.receipt.wanted = offer;
  report(peer);
}

void Exchange::account(Peer& peer, std::size_t taken, std::size_t freed) {
  peer.receipt.taken += taken;
  peer.receipt.freed += freed;
  if (std::max(peer.receipt.taken - peer.reported.taken,
               peer.receipt.freed - peer.reported.freed) >= share_ / 4) [[unlikely]] {
    report(peer);
  }
}

[[gnu::noinline]] void Exchange::report(Peer& peer) {
  if (peer.rank == rank_) return;
  peer.owes_receipt = !links_.send_receipt(peer.rank, peer.receipt);
  if (!peer.owes_receipt) peer.reported = peer.receipt;
  if (!peer.owes_receipt && links_.flush_receipts(peer.rank)) return;
  activate(peer);
  is_busy_ = true;
}

/// Takes the next message from the peer's link, and returns false if there is none.
bool Exchange::take_next(Peer& peer) {
  const call::Signature* const next = links_.peek(peer.rank, /*lingers=*/false);
  if (next == nullptr) return false;
  call::Signature sent = *next;
  const auto open = [&](std::byte* data, Message* receive) {
    open_flow(peer.incoming, Collective::receive, peer.rank, sent, data, receive);
  };
  if (sent.type >= kDataTypes.size() ||
      (sent.purpose == Purpose::plain && (sent.count > share_ || is_long(cost_of(sent)))) ||
      (sent.purpose == Purpose::offered && peer.wanted.empty())) {
    throw std::runtime_error(watchdog_.name(peer.rank) + " sent a malformed message");
  }

  if (sent.purpose == Purpose::offered) {
    Message& receive = *peer.wanted.front().second;
    check_match(receive, peer.rank, sent);
    open(receive.data, &receive);
    // The first step may be a long read. Until then the peer can be given the data that it wants.
    advance_sends(peer);
    peer.wanted.pop_front();
    if (peer.wanted.empty()) return true;
    // The request for the next data travels while this data does.
    peer.receipt.wanted = peer.wanted.front().first;
    report(peer);
  } else if (sent.purpose != Purpose::plain) {
    if (!links_.consume_signature(peer.rank)) return false;
    ++peer.offers_seen;
    if (Message* const receive = take_receive(peer, sent)) {
      want(peer, peer.offers_seen, *receive);
    } else {
      store(peer, sent, peer.offers_seen);
    }
  } else if (Message* const receive = take_receive(peer, sent)) {
    open(receive->data, receive);
    account(peer, cost_of(sent), cost_of(sent));
  } else {
    std::shared_ptr<Arrival> arrival = store(peer, sent, 0);
    open(arrival->data.get(), nullptr);
    peer.incoming.value().arrival = std::move(arrival);
    account(peer, cost_of(sent), 0);
  }
  return true;
}

void Exchange::advance_receives(Peer& peer) {
  while (peer.incoming || (listens_to(peer) && take_next(peer))) {
    if (!peer.incoming) continue;
    Flow& flow = *peer.incoming;
    if (!links_.can_receive(peer.rank, flow.run.program->max_message_bytes)) return;
    if (!advance(peer, flow)) return;
    Message* const receive = flow.message;
    const std::shared_ptr<Arrival> arrival = std::move(flow.arrival);
    peer.incoming.reset();
    if (receive != nullptr) {
      complete(peer, *receive);
    } else if (arrival->receive != nullptr) {
      deliver(peer, *arrival->receive, arrival->data.get());
    } else {
      arrival->is_complete = true;
    }
  }
}

}  // namespace ringway::engine

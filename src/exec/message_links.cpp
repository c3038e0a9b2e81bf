#include "exec/message_links.hpp"

#include <algorithm>
#include <cstring>

#include "os/affinity.hpp"

namespace ringway::exec {

using control::Circuit;

MessageLinks::MessageLinks(const os::FileDescriptor& file, const Layout& layout,
                           bool oversubscribed, std::span<const bootstrap::PeerInfo> peer_infos,
                           control::Control& control, control::Watchdog& watchdog)
    : local_ranks_(layout.context.local_ranks),
      message_bytes_(layout.context.limits.message_bytes),
      uses_ucx_(layout.selection.uses_ucx),
      oversubscribed_(oversubscribed),
      control_(control),
      data_(file, layout, peer_infos, nullptr, control, watchdog, Circuit::messages),
      senders_(layout.neighbours) {
  std::erase(senders_, layout.context.rank);
  control_.set_listener([this] { data_.wake(); });
}

void MessageLinks::service() {
  if (control_.has_visitors()) {
    for (const int rank : control_.take_visitors()) admit(rank);
  }
  data_.flush();
}

void MessageLinks::admit(int rank) {
  const bool had_link = data_.has_link(rank);
  std::size_t& progress = ++data_.progress();
  if (!uses_ucx_) {
    data_.take_connections(rank);
    if (os::FileDescriptor connection = control_.take_connection(rank, Circuit::receipts, 0, {})) {
      auto link = std::make_unique<transport::TcpLink>(1, progress);
      link->add(std::move(connection));
      add_receipt_link(rank, std::move(link));
    }
  } else if (!had_link) {
    data_.add_link(rank, control_.link_over_ucx(rank, Circuit::messages, message_bytes_, progress));
  }
  if (!had_link && data_.has_link(rank)) senders_.push_back(rank);
}

void MessageLinks::add_receipt_link(int rank, std::unique_ptr<transport::NetworkLink> link) {
  link->set_depth(1);
  receipts_.try_emplace(rank, ReceiptLink{std::move(link)});
}

/// Returns null until a TCP connection for the receipts has been made. Most pairs never need one.
MessageLinks::ReceiptLink* MessageLinks::open_receipt_link(int rank) {
  if (uses_ucx_ && !receipts_.contains(rank)) {
    add_receipt_link(rank, control_.link_over_ucx(rank, Circuit::receipts,
                                                  sizeof(transport::Receipt), data_.progress()));
  }
  const auto found = receipts_.find(rank);
  return found == receipts_.end() ? nullptr : &found->second;
}

bool MessageLinks::spinning_pays(const transport::ShmLink& link) {
  if (!oversubscribed_) return true;
  const int cpu = os::current_cpu();
  data_.shm().doorbell().set_cpu(cpu);
  return link.peers_cpu() != cpu;
}

bool MessageLinks::can_send_over_network(int rank, std::size_t bytes) {
  if (data_.is_connected(rank, bytes)) return data_.network(rank).is_flushed();
  if (uses_ucx_) {
    control_.request_ucx_address(rank);
  } else {
    control_.request_connections(rank, Circuit::messages,
                                 plan::count_stripes(bytes, control_.connections_to(rank)));
  }
  return false;
}

bool MessageLinks::send_signature(int rank, const call::Signature& signature) {
  if (is_neighbour(rank)) {
    if (!shm(rank).has_room()) return false;
    shm(rank).post(signature);
  } else {
    if (!can_send_over_network(rank, 0)) return false;
    data_.send(rank, signature, {}, /*payload_stays=*/true);
  }
  ++data_.progress();
  return true;
}

bool MessageLinks::consume_signature(int rank) {
  if (is_neighbour(rank)) {
    shm(rank).consume();
  } else {
    if (!data_.network(rank).receive({})) return false;
    data_.network(rank).consume();
  }
  ++data_.progress();
  return true;
}

transport::NetworkLink* MessageLinks::receipt_link(int rank) const {
  const auto found = receipts_.find(rank);
  return found == receipts_.end() ? nullptr : found->second.link.get();
}

bool MessageLinks::send_receipt(int rank, const transport::Receipt& receipt) {
  if (is_neighbour(rank)) {
    shm(rank).publish(receipt);
    return true;
  }
  const ReceiptLink* const open = open_receipt_link(rank);
  if (open == nullptr) control_.request_connections(rank, Circuit::receipts, 1);
  if (open == nullptr || !flush_receipts(rank)) return false;
  open->link->send({}, std::as_bytes(std::span{&receipt, 1}), /*payload_stays=*/false);
  return true;
}

bool MessageLinks::flush_receipts(int rank) {
  transport::NetworkLink* const link = receipt_link(rank);
  return link == nullptr || link->is_flushed() || link->flush();
}

void MessageLinks::read_receipt(int rank, transport::Receipt& receipt) {
  if (is_neighbour(rank)) {
    receipt = shm(rank).peers_receipt();
  } else if (ReceiptLink* const open = open_receipt_link(rank)) {
    auto& [link, arriving] = *open;
    while (const auto payload = link->receive(std::as_writable_bytes(std::span{&arriving, 1}))) {
      std::memcpy(&receipt, *payload, sizeof receipt);
      link->consume();
    }
  }
}

control::LinkState MessageLinks::state_of(int rank, bool has_sends) const {
  using enum control::LinkState;
  if (is_neighbour(rank)) return plain;
  const control::LinkState state = data_.state_of(rank);
  if (has_sends) {
    const transport::NetworkLink* const receipts = receipt_link(rank);
    return state == broken || (receipts != nullptr && receipts->is_broken()) ? broken : plain;
  }
  // The peer may have sent all its data and left, with its greeting still under way.
  return !data_.has_link(rank) && control_.awaits_greeting() ? buffered : state;
}

Duration MessageLinks::prepare_to_sleep(int rank, Interest interest,
                                        std::vector<os::PollEvent>& events) {
  const auto prepare = [&](transport::NetworkLink* link, bool is_read) {
    if (link == nullptr) return Duration::max();
    if (!is_read) link->stop_awaiting();
    return link->prepare_to_sleep(events);
  };
  return std::min(prepare(data_.has_link(rank) ? &data_.network(rank) : nullptr, interest.messages),
                  prepare(receipt_link(rank), interest.receipts));
}

}  // namespace ringway::exec

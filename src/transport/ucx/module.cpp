// The UCX module. A message is one tagged send from a buffer of the link's own. The caller's memory
// is never shown to UCX, since a peer could go on reading or writing it after a call has failed.
#include <ucp/api/ucp.h>
#include <ucs/debug/log_def.h>

#include <array>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "os/thread.hpp"
#include "schedule/schedule.hpp"
#include "transport/ucx/ucx.hpp"

namespace ringway::transport {
namespace {

using namespace std::chrono_literals;
using Lock = std::unique_lock<std::mutex>;

/// The signature, and room to keep the payload aligned.
constexpr std::size_t kHeadBytes = kCacheLine;
constexpr std::size_t kMaxMessageLength = 64 * kMiB;
constexpr Duration kTick = 10ms;
constexpr Duration kClosingTime = 500ms;

void check(ucs_status_t status, const char* action) {
  if (status == UCS_OK) return;
  throw std::runtime_error(std::string("UCX cannot ") + action + ": " + ucs_status_string(status));
}

/// Drops UCX's warnings on this thread while it exists. UCX warns of a setting that its chosen back
/// ends do not use, and of each message that a failed call has left behind.
class Hush {
 public:
  Hush() {
    static std::once_flag once;
    std::call_once(once, ucs_log_push_handler, filter);
    is_on = true;
  }
  Hush(const Hush&) = delete;
  Hush& operator=(const Hush&) = delete;
  ~Hush() { is_on = false; }

 private:
  static ucs_log_func_rc_t filter(const char* /*file*/, unsigned /*line*/, const char* /*function*/,
                                  ucs_log_level_t level, const ucs_log_component_config_t* /*part*/,
                                  const char* /*message*/, va_list /*arguments*/) {
    return is_on && level == UCS_LOG_LEVEL_WARN ? UCS_LOG_FUNC_RC_STOP : UCS_LOG_FUNC_RC_CONTINUE;
  }

  static inline thread_local bool is_on = false;
};

/// A transfer with its bytes.
class Transfer {
 public:
  Transfer() = default;
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { forget(); }

  std::span<std::byte> reserve(std::size_t size) {
    if (bytes_.size() < size) bytes_.resize(size);
    return std::span{bytes_}.first(size);
  }
  [[nodiscard]] const std::byte* data() const { return bytes_.data(); }

  /// Takes what one of UCX's calls returned.
  void begin(ucs_status_ptr_t result) {
    request_ = UCS_PTR_IS_PTR(result) ? result : nullptr;
    status_ = request_ == nullptr ? UCS_PTR_STATUS(result) : UCS_INPROGRESS;
  }
  ucs_status_t status() {
    if (request_ != nullptr) status_ = ucp_request_check_status(request_);
    if (status_ != UCS_INPROGRESS) forget();
    return status_;
  }
  void forget() {
    if (request_ != nullptr) ucp_request_free(std::exchange(request_, nullptr));
  }

 private:
  std::vector<std::byte> bytes_;
  void* request_ = nullptr;
  ucs_status_t status_ = UCS_OK;
};

/// What UCX may refer to for as long as its worker lives.
struct Peer {
  ucp_ep_h endpoint = nullptr;
  bool is_broken = false;
  std::array<Transfer, schedule::kLinkDepth> outgoing;
  Transfer incoming;
};

class Worker final : public UcxWorker {
 public:
  Worker();
  ~Worker() override;

  [[nodiscard]] std::vector<std::uint8_t> address() const override { return address_; }
  std::unique_ptr<NetworkLink> link_to(std::span<const std::uint8_t> address, Tags tags,
                                       std::size_t& progress) override;

  /// For a link's calls on `handle`.
  Lock use() {
    Lock lock(mutex_);
    was_used_ = true;
    return lock;
  }
  [[nodiscard]] ucp_worker_h handle() const { return worker_.get(); }
  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  void tick();
  void complete_all(Duration longest, const std::function<ucs_status_ptr_t(ucp_ep_h)>& begin);

  std::vector<std::unique_ptr<Peer>> peers_;
  std::unique_ptr<ucp_context, decltype(&ucp_cleanup)> context_{nullptr, ucp_cleanup};
  std::unique_ptr<ucp_worker, decltype(&ucp_worker_destroy)> worker_{nullptr, ucp_worker_destroy};
  std::vector<std::uint8_t> address_;
  int descriptor_ = -1;

  std::mutex mutex_;
  std::condition_variable stopped_;
  bool was_used_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

class Link final : public NetworkLink {
 public:
  Link(Worker& worker, Peer& peer, UcxWorker::Tags tags, std::size_t& progress)
      : worker_(worker), peer_(peer), tags_(tags), progress_(progress) {}

  [[nodiscard]] bool has_room() const override { return sent_ - completed_ < schedule::kLinkDepth; }
  [[nodiscard]] bool is_flushed() const override { return sent_ == completed_; }

  void send(const call::Signature& signature, std::span<const std::byte> payload,
            bool /*payload_stays*/) override {
    Transfer& transfer = peer_.outgoing[sent_++ % schedule::kLinkDepth];
    const std::span message = transfer.reserve(kHeadBytes + payload.size());
    std::memcpy(message.data(), &signature, sizeof signature);
    std::ranges::copy(payload, message.begin() + kHeadBytes);
    const Lock lock = worker_.use();
    const ucp_request_param_t plain{};
    transfer.begin(
        ucp_tag_send_nbx(peer_.endpoint, message.data(), message.size(), tags_.outgoing, &plain));
    collect_sends();
  }

  bool flush() override {
    const Lock lock = worker_.use();
    ucp_worker_progress(worker_.handle());
    collect_sends();
    return is_flushed();
  }

  bool receive(std::span<std::byte> payload) override {
    if (!has_arrived_ && !look_for_message()) return false;
    // Any other length comes with another signature, for the caller to find.
    if (length_ != kHeadBytes + payload.size()) return false;
    if (!std::exchange(is_delivered_, true)) {
      std::copy_n(peer_.incoming.data() + kHeadBytes, payload.size(), payload.begin());
    }
    return true;
  }

  [[nodiscard]] const call::Signature* arriving() const override {
    return has_arrived_ ? &signature_ : nullptr;
  }

  void consume() override {
    length_ = 0;
    has_arrived_ = is_delivered_ = false;
  }

  [[nodiscard]] bool is_broken() const override {
    const Lock lock = worker_.use();
    return peer_.is_broken;
  }

  Duration prepare_to_sleep(std::vector<pollfd>& events) override {
    if (!is_awaiting_ && is_flushed()) return Duration::max();
    const Lock lock = worker_.use();
    events.push_back({worker_.descriptor(), POLLIN, 0});
    if (ucp_worker_progress(worker_.handle()) != 0 || has_news()) return 0ms;
    // Not every back end raises an event when there is room to send.
    return ucp_worker_arm(worker_.handle()) == UCS_OK && is_flushed() ? Duration::max() : 1ms;
  }

 private:
  void collect_sends() {
    for (; !is_flushed(); ++completed_, ++progress_) {
      if (!is_done(peer_.outgoing[completed_ % schedule::kLinkDepth])) return;
    }
  }

  bool is_done(Transfer& transfer) {
    const ucs_status_t status = transfer.status();
    if (UCS_STATUS_IS_ERR(status)) peer_.is_broken = true;
    return status == UCS_OK;
  }

  bool look_for_message() {
    const Lock lock = worker_.use();
    ucp_worker_progress(worker_.handle());
    if (length_ == 0) begin_to_receive();
    has_arrived_ = length_ > 0 && is_done(peer_.incoming);
    is_awaiting_ = !has_arrived_;
    if (!has_arrived_) return false;
    std::memcpy(&signature_, peer_.incoming.data(), sizeof signature_);
    progress_ += length_;
    return true;
  }

  void begin_to_receive() {
    ucp_tag_recv_info_t info{};
    auto* const found = ucp_tag_probe_nb(worker_.handle(), tags_.incoming, ~ucp_tag_t{0}, 1, &info);
    if (found == nullptr) return;
    if (info.length < kHeadBytes || info.length > kMaxMessageLength) {
      throw std::runtime_error("UCX delivered a message that is not Ringway's");
    }
    length_ = info.length;
    const ucp_request_param_t plain{};
    peer_.incoming.begin(ucp_tag_msg_recv_nbx(
        worker_.handle(), peer_.incoming.reserve(length_).data(), length_, found, &plain));
  }

  /// Another link's call may have taken this one's event.
  bool has_news() {
    if (!is_flushed() && peer_.outgoing[completed_ % schedule::kLinkDepth].status() == UCS_OK)
      return true;
    if (!is_awaiting_) return false;
    if (length_ > 0) return peer_.incoming.status() == UCS_OK;
    begin_to_receive();
    return length_ > 0;
  }

  Worker& worker_;
  Peer& peer_;
  UcxWorker::Tags tags_;
  std::size_t& progress_;
  std::size_t sent_ = 0;
  std::size_t completed_ = 0;
  std::size_t length_ = 0;  // Of the incoming message, once UCX has announced it.
  call::Signature signature_;
  bool is_awaiting_ = false;
  bool has_arrived_ = false;
  bool is_delivered_ = false;
};

Worker::Worker() {
  ucp_config_t* config = nullptr;
  check(ucp_config_read(nullptr, nullptr, &config), "read its settings");
  const std::unique_ptr<ucp_config_t, decltype(&ucp_config_release)> owner(config,
                                                                           ucp_config_release);
  // Without this its shared memory is ruled out for links that must survive a peer's death.
  ucp_config_modify(config, "MM_ERROR_HANDLING", "y");
  // Its TCP would else connect inside a call, which a silent host holds past every deadline. Older
  // versions know the setting by the first name, and newer ones by the second.
  for (const char* const name : {"CONN_NB", "TCP_CONN_NB"}) ucp_config_modify(config, name, "y");
  ucp_params_t wishes{};
  wishes.field_mask = UCP_PARAM_FIELD_FEATURES;
  wishes.features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP;
  ucp_context_h context = nullptr;
  check(ucp_init(&wishes, config, &context), "start");
  context_.reset(context);

  const Hush hush;
  ucp_worker_params_t mode{};
  mode.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  mode.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  ucp_worker_h worker = nullptr;
  check(ucp_worker_create(context, &mode, &worker), "make a worker");
  worker_.reset(worker);
  check(ucp_worker_get_efd(worker, &descriptor_), "report events");

  ucp_address_t* address = nullptr;
  std::size_t length = 0;
  check(ucp_worker_get_address(worker, &address, &length), "tell its address");
  const auto* const bytes = reinterpret_cast<const std::uint8_t*>(address);
  address_.assign(bytes, bytes + length);
  ucp_worker_release_address(worker, address);
  thread_ = os::start_thread("ringway-ucx", [this] { tick(); });
}

/// UCX acknowledges and connects only when it is called, and peers may be waiting for that.
void Worker::tick() {
  Lock lock(mutex_);
  while (!stopped_.wait_for(lock, kTick, [this] { return stopping_; })) {
    if (std::exchange(was_used_, false)) continue;
    while (ucp_worker_progress(handle()) != 0) ucp_worker_signal(handle());
  }
}

Worker::~Worker() {
  Lock lock(mutex_);
  stopping_ = true;
  lock.unlock();
  stopped_.notify_all();
  thread_.join();

  const Hush hush;
  ucp_request_param_t how{};
  complete_all(kClosingTime, [&](ucp_ep_h endpoint) { return ucp_ep_flush_nbx(endpoint, &how); });
  how.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
  how.flags = UCP_EP_CLOSE_FLAG_FORCE;
  complete_all(kClosingTime, [&](ucp_ep_h endpoint) { return ucp_ep_close_nbx(endpoint, &how); });
  for (const auto& peer : peers_) {
    peer->incoming.forget();
    for (Transfer& transfer : peer->outgoing) {
      transfer.forget();
      // A peer that still reads this memory must not take it for a message.
      std::ranges::fill(transfer.reserve(kHeadBytes), std::byte{});
    }
  }
  worker_.reset();
}

void Worker::complete_all(Duration longest,
                          const std::function<ucs_status_ptr_t(ucp_ep_h)>& begin) {
  std::vector<Transfer> requests(peers_.size());
  for (std::size_t index = 0; index < peers_.size(); ++index)
    requests[index].begin(begin(peers_[index]->endpoint));
  const Deadline deadline = Clock::now() + longest;
  for (Transfer& request : requests) {
    while (request.status() == UCS_INPROGRESS && Clock::now() < deadline) {
      if (ucp_worker_progress(handle()) == 0) std::this_thread::sleep_for(100us);
    }
  }
}

std::unique_ptr<NetworkLink> Worker::link_to(std::span<const std::uint8_t> address, Tags tags,
                                             std::size_t& progress) {
  auto peer = std::make_unique<Peer>();
  ucp_ep_params_t wishes{};
  wishes.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER;
  wishes.address = reinterpret_cast<const ucp_address_t*>(address.data());
  wishes.err_mode = UCP_ERR_HANDLING_MODE_PEER;
  wishes.err_handler = {
      [](void* its, ucp_ep_h, ucs_status_t) { static_cast<Peer*>(its)->is_broken = true; },
      peer.get()};
  const Lock lock = use();
  check(ucp_ep_create(handle(), &wishes, &peer->endpoint), "reach a peer");
  return std::make_unique<Link>(*this, *peers_.emplace_back(std::move(peer)), tags, progress);
}

}  // namespace

UcxWorker* ringway_new_ucx_worker() { return new Worker; }

}  // namespace ringway::transport

// The UCX module. A message is one tagged send, from a buffer of the sender's link to a buffer of
// the receiver's link. Several receives are always posted, so a transfer starts without waiting for
// the receiving rank. The executor reduces straight from and into these buffers.
//
// UCX never sees the caller's memory. After a call has failed, a peer could go on writing to that
// memory, or read new contents from it and take them for the call's data.
#include <ucp/api/ucp.h>
#include <ucs/debug/log_def.h>

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <list>
#include <map>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "base/aligned_buffer.hpp"
#include "os/thread.hpp"
#include "transport/ucx/ucx.hpp"

namespace ringway::transport {
namespace {

using namespace std::chrono_literals;
using Lock = std::unique_lock<std::mutex>;

/// The header holds the signature, and padding that keeps the payload aligned.
constexpr std::size_t kHeaderBytes = kCacheLine;
/// A link posts at most this many receives. A buffer takes memory only as far as it is used.
constexpr std::size_t kMaxPostedReceives = 16;
/// The background thread progresses a worker that no link has used for this long.
constexpr Duration kProgressInterval = 10ms;
/// A worker waits this long for its endpoints to flush, and as long again for them to close.
constexpr Duration kCloseTimeout = 500ms;

void check(ucs_status_t status, const char* action) {
  if (status == UCS_OK) return;
  throw std::runtime_error(std::string("UCX cannot ") + action + ": " + ucs_status_string(status));
}

/// Suppresses UCX's warnings on this thread for its lifetime. UCX warns about each setting that its
/// chosen transports do not use, and about each message that a failed call has left behind.
class WarningFilter {
 public:
  WarningFilter() {
    static std::once_flag once;
    std::call_once(once, ucs_log_push_handler, handle);
    is_active = true;
  }
  WarningFilter(const WarningFilter&) = delete;
  WarningFilter& operator=(const WarningFilter&) = delete;
  ~WarningFilter() { is_active = false; }

 private:
  static ucs_log_func_rc_t handle(const char* /*file*/, unsigned /*line*/, const char* /*function*/,
                                  ucs_log_level_t level, const ucs_log_component_config_t* /*part*/,
                                  const char* /*message*/, va_list /*arguments*/) {
    return is_active && level == UCS_LOG_LEVEL_WARN ? UCS_LOG_FUNC_RC_STOP
                                                    : UCS_LOG_FUNC_RC_CONTINUE;
  }

  static inline thread_local bool is_active = false;
};

/// A non-blocking UCX operation and its buffer. It can be reused once it has completed.
class UcxRequest {
 public:
  UcxRequest() = default;
  UcxRequest(const UcxRequest&) = delete;
  UcxRequest& operator=(const UcxRequest&) = delete;
  ~UcxRequest() { forget(); }

  AlignedBuffer& buffer() { return buffer_; }

  /// `result` is what a `ucp_*_nbx` function returned.
  void begin(ucs_status_ptr_t result) {
    request_ = UCS_PTR_IS_PTR(result) ? result : nullptr;
    status_ = request_ == nullptr ? UCS_PTR_STATUS(result) : UCS_INPROGRESS;
  }
  ucs_status_t status() {
    if (request_ != nullptr) status_ = ucp_request_check_status(request_);
    if (status_ != UCS_INPROGRESS) forget();
    return status_;
  }
  /// This replaces `status` for a receive, and sets `length` once the message has arrived.
  ucs_status_t receive_status(std::size_t& length) {
    if (request_ == nullptr) return status_;
    ucp_tag_recv_info_t info{};
    if (ucp_tag_recv_request_test(request_, &info) == UCS_INPROGRESS) return UCS_INPROGRESS;
    length = info.length;
    return status();
  }
  void cancel(ucp_worker_h worker) const {
    if (request_ != nullptr) ucp_request_cancel(worker, request_);
  }
  void forget() {
    if (request_ != nullptr) ucp_request_free(std::exchange(request_, nullptr));
  }

 private:
  AlignedBuffer buffer_;
  void* request_ = nullptr;
  ucs_status_t status_ = UCS_OK;
};

/// The part of a link that UCX may refer to as long as the worker lives. The worker owns it.
struct EndpointState {
  ucp_ep_h endpoint = nullptr;
  bool is_broken = false;
  // In these two lists, the oldest request comes first.
  std::list<UcxRequest> sending;
  std::list<UcxRequest> receiving;
  std::list<UcxRequest> idle;  ///< The first was used last, and may still be in the cache.
  std::optional<UcxRequest> delivery;
};

using Context = std::shared_ptr<ucp_context>;

Context make_context(Duration host_timeout) {
  ucp_config_t* config = nullptr;
  check(ucp_config_read(nullptr, nullptr, &config), "read its settings");
  const std::unique_ptr<ucp_config_t, decltype(&ucp_config_release)> owner(config,
                                                                           ucp_config_release);
  // Without this, UCX does not use shared memory for endpoints that must survive a peer's death.
  ucp_config_modify(config, "MM_ERROR_HANDLING", "y");
  // By default UCX's TCP transport blocks while it connects, so a silent host would hold a call
  // past its deadline. Older versions know the setting by the first name, and newer ones by the
  // second.
  for (const char* const name : {"CONN_NB", "TCP_CONN_NB"}) ucp_config_modify(config, name, "y");
  // The control plane decides when a host is silent, so UCX must not give up earlier. InfiniBand
  // makes seven tries, by default one second apart.
  const std::string between_tries = std::to_string(1 + (host_timeout / 6s)) + "s";
  for (const char* const name : {"RC_TIMEOUT", "KEEPINTVL", "TCP_KEEPINTVL"}) {
    ucp_config_modify(config, name, between_tries.c_str());
  }
  ucp_params_t parameters{};
  parameters.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED;
  parameters.features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP;
  parameters.mt_workers_shared = 1;
  ucp_context_h context = nullptr;
  check(ucp_init(&parameters, config, &context), "start");
  return {context, ucp_cleanup};
}

/// A context opens every device and caches memory registrations, so communicators share one. The
/// child of a fork cannot use its parent's.
Context shared_context(Duration host_timeout, int process) {
  static std::mutex mutex;
  static std::map<std::pair<int, Duration>, std::weak_ptr<ucp_context>> contexts;
  const Lock lock(mutex);
  std::weak_ptr<ucp_context>& known = contexts[{process, host_timeout}];
  Context context = known.lock();
  if (!context) known = context = make_context(host_timeout);
  return context;
}

class Worker final : public UcxWorker {
 public:
  explicit Worker(Context context);
  ~Worker() override;

  [[nodiscard]] std::vector<std::uint8_t> address() const override { return address_; }
  std::unique_ptr<NetworkLink> link_to(std::span<const std::uint8_t> address, Tags tags,
                                       std::size_t message_bytes, std::size_t& progress) override;

  /// A link holds this lock for its calls on `handle()`. Taking it postpones background progress.
  Lock lock_for_link() {
    Lock lock(mutex_);
    was_used_ = true;
    return lock;
  }
  [[nodiscard]] ucp_worker_h handle() const { return worker_.get(); }
  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  void progress_in_background();
  void complete_all(Duration longest, const std::function<ucs_status_ptr_t(ucp_ep_h)>& begin);

  std::vector<std::unique_ptr<EndpointState>> peers_;
  Context context_;
  std::unique_ptr<ucp_worker, decltype(&ucp_worker_destroy)> worker_{nullptr, ucp_worker_destroy};
  std::vector<std::uint8_t> address_;
  int descriptor_ = -1;

  std::mutex mutex_;
  std::condition_variable stopped_;
  bool was_used_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

class UcxLink final : public NetworkLink {
 public:
  UcxLink(Worker& worker, EndpointState& peer, UcxWorker::Tags tags, std::size_t message_bytes,
          std::size_t& progress)
      : worker_(worker),
        peer_(peer),
        tags_(tags),
        capacity_(kHeaderBytes + message_bytes),
        progress_(progress) {}

  void set_depth(std::size_t depth) override {
    if (is_flushed()) depth_ = depth;
    while (peer_.receiving.size() < std::min(depth, kMaxPostedReceives)) {
      const Lock lock = worker_.lock_for_link();
      post(peer_.receiving.emplace_back());
    }
  }

  [[nodiscard]] bool has_room() const override { return peer_.sending.size() < depth_; }
  [[nodiscard]] bool is_flushed() const override { return peer_.sending.empty(); }

  std::byte* next_payload(std::size_t /*bytes*/) override {
    if (peer_.idle.empty()) peer_.idle.emplace_back();
    return peer_.idle.front().buffer().reserve(capacity_) + kHeaderBytes;
  }

  void send(const call::Signature& signature, std::span<const std::byte> payload,
            bool /*payload_stays*/) override {
    std::byte* const place = next_payload(payload.size());
    if (payload.data() != place) std::ranges::copy(payload, place);
    peer_.sending.splice(peer_.sending.end(), peer_.idle, peer_.idle.begin());
    UcxRequest& request = peer_.sending.back();
    std::memcpy(request.buffer().data(), &signature, sizeof signature);
    const Lock lock = worker_.lock_for_link();
    const ucp_request_param_t defaults{};
    request.begin(ucp_tag_send_nbx(peer_.endpoint, request.buffer().data(),
                                   kHeaderBytes + payload.size(), tags_.outgoing, &defaults));
    collect_sends();
  }

  bool flush() override {
    const Lock lock = worker_.lock_for_link();
    ucp_worker_progress(worker_.handle());
    collect_sends();
    return is_flushed();
  }

  bool is_delivered() override {
    const Lock lock = worker_.lock_for_link();
    const ucp_request_param_t defaults{};
    if (!peer_.delivery)
      peer_.delivery.emplace().begin(ucp_ep_flush_nbx(peer_.endpoint, &defaults));
    while (ucp_worker_progress(worker_.handle()) != 0) {
    }
    return peer_.is_broken || peer_.delivery->status() != UCS_INPROGRESS;
  }

  std::optional<const std::byte*> receive(std::span<std::byte> room) override {
    if (!has_arrived_ && !poll_incoming()) return std::nullopt;
    // A message of another length also has another signature, which the caller will detect.
    if (length_ != kHeaderBytes + room.size()) return std::nullopt;
    return peer_.receiving.front().buffer().data() + kHeaderBytes;
  }

  [[nodiscard]] const call::Signature* arriving() const override {
    return has_arrived_ ? &signature_ : nullptr;
  }

  const call::Signature* peek() override {
    return has_arrived_ || poll_incoming() ? &signature_ : nullptr;
  }
  void stop_awaiting() override { is_awaiting_ = false; }

  void consume() override {
    has_arrived_ = false;
    peer_.receiving.splice(peer_.receiving.end(), peer_.receiving, peer_.receiving.begin());
    const Lock lock = worker_.lock_for_link();
    post(peer_.receiving.back());
  }

  [[nodiscard]] bool is_broken() const override {
    const Lock lock = worker_.lock_for_link();
    return peer_.is_broken;
  }

  Duration prepare_to_sleep(std::vector<os::PollEvent>& events) override {
    if (!is_awaiting_ && is_flushed()) return Duration::max();
    const Lock lock = worker_.lock_for_link();
    events.push_back(os::PollEvent::readable(worker_.descriptor()));
    if (ucp_worker_progress(worker_.handle()) != 0 || can_progress()) return 0ms;
    // Not every UCX transport raises an event when there is room to send.
    return ucp_worker_arm(worker_.handle()) == UCS_OK && is_flushed() ? Duration::max() : 1ms;
  }

 private:
  void post(UcxRequest& request) const {
    ucp_request_param_t parameters{};
    // UCX reports the length of a message only through a request.
    parameters.op_attr_mask = UCP_OP_ATTR_FLAG_NO_IMM_CMPL;
    request.begin(ucp_tag_recv_nbx(worker_.handle(), request.buffer().reserve(capacity_), capacity_,
                                   tags_.incoming, ~ucp_tag_t{0}, &parameters));
  }

  void collect_sends() {
    for (; !is_flushed() && is_done(peer_.sending.front().status()); ++progress_) {
      peer_.idle.splice(peer_.idle.begin(), peer_.sending, peer_.sending.begin());
    }
  }

  bool is_done(ucs_status_t status) {
    if (UCS_STATUS_IS_ERR(status)) peer_.is_broken = true;
    return status == UCS_OK;
  }

  bool has_message() { return is_done(peer_.receiving.front().receive_status(length_)); }

  bool poll_incoming() {
    const Lock lock = worker_.lock_for_link();
    if (!has_message()) ucp_worker_progress(worker_.handle());
    has_arrived_ = has_message();
    is_awaiting_ = !has_arrived_;
    if (!has_arrived_) return false;
    if (length_ < kHeaderBytes) {
      throw std::runtime_error("UCX delivered a message that is not Ringway's");
    }
    std::memcpy(&signature_, peer_.receiving.front().buffer().data(), sizeof signature_);
    progress_ += length_;
    return true;
  }

  /// All links share the worker's descriptor, so another link may have consumed this link's event.
  bool can_progress() {
    return (!is_flushed() && peer_.sending.front().status() == UCS_OK) ||
           (is_awaiting_ && has_message());
  }

  Worker& worker_;
  EndpointState& peer_;
  UcxWorker::Tags tags_;
  std::size_t capacity_;  // Each buffer has this many bytes.
  std::size_t& progress_;
  std::size_t depth_ = 0;
  std::size_t length_ = 0;  // The next incoming message has this length, once it has arrived.
  call::Signature signature_;
  bool is_awaiting_ = false;
  bool has_arrived_ = false;
};

Worker::Worker(Context context) : context_(std::move(context)) {
  const WarningFilter filter;
  ucp_worker_params_t worker_parameters{};
  worker_parameters.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  worker_parameters.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  ucp_worker_h worker = nullptr;
  check(ucp_worker_create(context_.get(), &worker_parameters, &worker), "create a worker");
  worker_.reset(worker);
  check(ucp_worker_get_efd(worker, &descriptor_), "provide an event descriptor");

  ucp_address_t* address = nullptr;
  std::size_t length = 0;
  check(ucp_worker_get_address(worker, &address, &length), "provide the worker's address");
  const auto* const bytes = reinterpret_cast<const std::uint8_t*>(address);
  address_.assign(bytes, bytes + length);
  ucp_worker_release_address(worker, address);
  thread_ = os::start_thread("ringway-ucx", [this] { progress_in_background(); });
}

/// UCX acknowledges messages and accepts connections only while its worker is progressed. Peers may
/// be waiting for that while this rank is outside any call.
void Worker::progress_in_background() {
  Lock lock(mutex_);
  while (!stopped_.wait_for(lock, kProgressInterval, [this] { return stopping_; })) {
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

  const WarningFilter filter;
  // A posted receive would answer a message of a failed call. If its sender has closed by then, and
  // has just confirmed the flush, an assertion in UCX's TCP transport aborts the process.
  for (const auto& peer : peers_) {
    for (const UcxRequest& request : peer->receiving) request.cancel(handle());
  }
  ucp_request_param_t parameters{};
  complete_all(kCloseTimeout,
               [&](ucp_ep_h endpoint) { return ucp_ep_flush_nbx(endpoint, &parameters); });
  parameters.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
  parameters.flags = UCP_EP_CLOSE_FLAG_FORCE;
  complete_all(kCloseTimeout,
               [&](ucp_ep_h endpoint) { return ucp_ep_close_nbx(endpoint, &parameters); });
  for (const auto& peer : peers_) {
    peer->delivery.reset();
    for (UcxRequest& request : peer->receiving) request.forget();
    for (UcxRequest& request : peer->sending) {
      request.forget();
      // A peer that still reads this memory must not find a valid signature there.
      std::fill_n(request.buffer().data(), kHeaderBytes, std::byte{});
    }
  }
  worker_.reset();
}

void Worker::complete_all(Duration longest,
                          const std::function<ucs_status_ptr_t(ucp_ep_h)>& begin) {
  std::vector<UcxRequest> requests(peers_.size());
  for (std::size_t index = 0; index < peers_.size(); ++index)
    requests[index].begin(begin(peers_[index]->endpoint));
  const Deadline deadline = Clock::now() + longest;
  for (UcxRequest& request : requests) {
    while (request.status() == UCS_INPROGRESS && Clock::now() < deadline) {
      if (ucp_worker_progress(handle()) == 0) std::this_thread::sleep_for(100us);
    }
  }
}

std::unique_ptr<NetworkLink> Worker::link_to(std::span<const std::uint8_t> address, Tags tags,
                                             std::size_t message_bytes, std::size_t& progress) {
  auto peer = std::make_unique<EndpointState>();
  ucp_ep_params_t parameters{};
  parameters.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                          UCP_EP_PARAM_FIELD_ERR_HANDLER;
  parameters.address = reinterpret_cast<const ucp_address_t*>(address.data());
  parameters.err_mode = UCP_ERR_HANDLING_MODE_PEER;
  parameters.err_handler = {[](void* state, ucp_ep_h, ucs_status_t) {
                              static_cast<EndpointState*>(state)->is_broken = true;
                            },
                            peer.get()};
  const Lock lock = lock_for_link();
  check(ucp_ep_create(handle(), &parameters, &peer->endpoint), "create an endpoint to a peer");
  return std::make_unique<UcxLink>(*this, *peers_.emplace_back(std::move(peer)), tags,
                                   message_bytes, progress);
}

}  // namespace

UcxWorker* ringway_new_ucx_worker(Duration host_timeout, int process) {
  return new Worker(shared_context(host_timeout, process));
}

}  // namespace ringway::transport

// The UCX module. A message is one tagged send from a bounce buffer that belongs to the link. UCX
// never sees the caller's memory, because a peer could go on reading or writing that memory after a
// call has failed.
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

/// The header holds the signature, and padding that keeps the payload aligned.
constexpr std::size_t kHeaderBytes = kCacheLine;
/// No valid message is this long, because the chunk size is at most 16 MiB.
constexpr std::size_t kMaxMessageLength = 64 * kMiB;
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

/// A non-blocking UCX operation and its bounce buffer. It can be reused once it has completed.
class UcxRequest {
 public:
  UcxRequest() = default;
  UcxRequest(const UcxRequest&) = delete;
  UcxRequest& operator=(const UcxRequest&) = delete;
  ~UcxRequest() { forget(); }

  std::span<std::byte> reserve(std::size_t size) {
    if (bytes_.size() < size) bytes_.resize(size);
    return std::span{bytes_}.first(size);
  }
  [[nodiscard]] const std::byte* data() const { return bytes_.data(); }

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
  void forget() {
    if (request_ != nullptr) ucp_request_free(std::exchange(request_, nullptr));
  }

 private:
  std::vector<std::byte> bytes_;
  void* request_ = nullptr;
  ucs_status_t status_ = UCS_OK;
};

/// The part of a link that UCX may refer to as long as the worker lives. The worker owns it.
struct EndpointState {
  ucp_ep_h endpoint = nullptr;
  bool is_broken = false;
  std::array<UcxRequest, schedule::kLinkDepth> outgoing;
  UcxRequest incoming;
};

class Worker final : public UcxWorker {
 public:
  Worker();
  ~Worker() override;

  [[nodiscard]] std::vector<std::uint8_t> address() const override { return address_; }
  std::unique_ptr<NetworkLink> link_to(std::span<const std::uint8_t> address, Tags tags,
                                       std::size_t& progress) override;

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

class UcxLink final : public NetworkLink {
 public:
  UcxLink(Worker& worker, EndpointState& peer, UcxWorker::Tags tags, std::size_t& progress)
      : worker_(worker), peer_(peer), tags_(tags), progress_(progress) {}

  [[nodiscard]] bool has_room() const override { return sent_ - completed_ < schedule::kLinkDepth; }
  [[nodiscard]] bool is_flushed() const override { return sent_ == completed_; }

  void send(const call::Signature& signature, std::span<const std::byte> payload,
            bool /*payload_stays*/) override {
    UcxRequest& request = peer_.outgoing[sent_++ % schedule::kLinkDepth];
    const std::span message = request.reserve(kHeaderBytes + payload.size());
    std::memcpy(message.data(), &signature, sizeof signature);
    std::ranges::copy(payload, message.begin() + kHeaderBytes);
    const Lock lock = worker_.lock_for_link();
    const ucp_request_param_t defaults{};
    request.begin(ucp_tag_send_nbx(peer_.endpoint, message.data(), message.size(), tags_.outgoing,
                                   &defaults));
    collect_sends();
  }

  bool flush() override {
    const Lock lock = worker_.lock_for_link();
    ucp_worker_progress(worker_.handle());
    collect_sends();
    return is_flushed();
  }

  bool receive(std::span<std::byte> payload) override {
    if (!has_arrived_ && !poll_incoming()) return false;
    // A message of another length also has another signature, which the caller will detect.
    if (length_ != kHeaderBytes + payload.size()) return false;
    if (!std::exchange(is_delivered_, true)) {
      std::copy_n(peer_.incoming.data() + kHeaderBytes, payload.size(), payload.begin());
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
  void collect_sends() {
    for (; !is_flushed(); ++completed_, ++progress_) {
      if (!is_done(peer_.outgoing[completed_ % schedule::kLinkDepth])) return;
    }
  }

  bool is_done(UcxRequest& request) {
    const ucs_status_t status = request.status();
    if (UCS_STATUS_IS_ERR(status)) peer_.is_broken = true;
    return status == UCS_OK;
  }

  bool poll_incoming() {
    const Lock lock = worker_.lock_for_link();
    ucp_worker_progress(worker_.handle());
    if (length_ == 0) start_receive();
    has_arrived_ = length_ > 0 && is_done(peer_.incoming);
    is_awaiting_ = !has_arrived_;
    if (!has_arrived_) return false;
    std::memcpy(&signature_, peer_.incoming.data(), sizeof signature_);
    progress_ += length_;
    return true;
  }

  void start_receive() {
    ucp_tag_recv_info_t info{};
    auto* const found = ucp_tag_probe_nb(worker_.handle(), tags_.incoming, ~ucp_tag_t{0}, 1, &info);
    if (found == nullptr) return;
    if (info.length < kHeaderBytes || info.length > kMaxMessageLength) {
      throw std::runtime_error("UCX delivered a message that is not Ringway's");
    }
    length_ = info.length;
    const ucp_request_param_t defaults{};
    peer_.incoming.begin(ucp_tag_msg_recv_nbx(
        worker_.handle(), peer_.incoming.reserve(length_).data(), length_, found, &defaults));
  }

  /// All links share the worker's descriptor, so another link may have consumed this link's event.
  bool can_progress() {
    if (!is_flushed() && peer_.outgoing[completed_ % schedule::kLinkDepth].status() == UCS_OK)
      return true;
    if (!is_awaiting_) return false;
    if (length_ > 0) return peer_.incoming.status() == UCS_OK;
    start_receive();
    return length_ > 0;
  }

  Worker& worker_;
  EndpointState& peer_;
  UcxWorker::Tags tags_;
  std::size_t& progress_;
  std::size_t sent_ = 0;
  std::size_t completed_ = 0;
  std::size_t length_ = 0;  // This is the incoming message's length, or 0 until it is probed.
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
  // Without this, UCX does not use shared memory for endpoints that must survive a peer's death.
  ucp_config_modify(config, "MM_ERROR_HANDLING", "y");
  // By default UCX's TCP transport blocks while it connects, so a silent host would hold a call
  // past its deadline. Older versions know the setting by the first name, and newer ones by the
  // second.
  for (const char* const name : {"CONN_NB", "TCP_CONN_NB"}) ucp_config_modify(config, name, "y");
  ucp_params_t parameters{};
  parameters.field_mask = UCP_PARAM_FIELD_FEATURES;
  parameters.features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP;
  ucp_context_h context = nullptr;
  check(ucp_init(&parameters, config, &context), "start");
  context_.reset(context);

  const WarningFilter filter;
  ucp_worker_params_t worker_parameters{};
  worker_parameters.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  worker_parameters.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  ucp_worker_h worker = nullptr;
  check(ucp_worker_create(context, &worker_parameters, &worker), "create a worker");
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
  ucp_request_param_t parameters{};
  complete_all(kCloseTimeout,
               [&](ucp_ep_h endpoint) { return ucp_ep_flush_nbx(endpoint, &parameters); });
  parameters.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
  parameters.flags = UCP_EP_CLOSE_FLAG_FORCE;
  complete_all(kCloseTimeout,
               [&](ucp_ep_h endpoint) { return ucp_ep_close_nbx(endpoint, &parameters); });
  for (const auto& peer : peers_) {
    peer->incoming.forget();
    for (UcxRequest& request : peer->outgoing) {
      request.forget();
      // A peer that still reads this memory must not find a valid signature there.
      std::ranges::fill(request.reserve(kHeaderBytes), std::byte{});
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
                                             std::size_t& progress) {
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
  return std::make_unique<UcxLink>(*this, *peers_.emplace_back(std::move(peer)), tags, progress);
}

}  // namespace

UcxWorker* ringway_new_ucx_worker() { return new Worker; }

}  // namespace ringway::transport

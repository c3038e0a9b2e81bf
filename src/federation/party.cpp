#include "federation/party.hpp"

#include <condition_variable>
#include <deque>

#include "base/elements.hpp"
#include "base/errors.hpp"
#include "base/interruption.hpp"
#include "base/names.hpp"
#include "call/merging.hpp"
#include "federation/client.hpp"
#include "os/thread.hpp"

namespace ringway::federation {
namespace {

[[noreturn]] void refuse(std::string_view call, std::string_view reason) {
  throw Error(ErrorCode::unsupported,
              fmt::format("{} is refused in a federation: {}", call, reason));
}

bootstrap::Json request_for(const call::Signature& signature) {
  return {{"call", signature.words()}};
}

/// Blocking calls run on the caller's thread. Started calls run in order on a thread that the first
/// of them starts.
class Party final : public engine::Backend {
 public:
  Party(std::unique_ptr<Client> client, std::size_t payload_limit)
      : engine::Backend(client->rank(), static_cast<int>(client->parties().size())),
        client_(std::move(client)),
        payload_limit_(payload_limit) {}

  ~Party() override {
    if (!thread_.joinable()) return;
    enqueue(nullptr);
    thread_.join();
  }

  void run(const call::Call& call) override {
    const Transfer transfer = prepare(call);
    wait_until_idle();
    execute(transfer);
  }

  std::shared_ptr<engine::Completion> start(const call::Call& call) override {
    const auto started = std::make_shared<StartedCall>();
    started->transfer = prepare(call);
    if (!thread_.joinable())
      thread_ = os::start_thread("ringway-party", [this] { progress_loop(); });
    enqueue(started);
    return started;
  }

  void wait_until(const engine::Completion& call, Deadline deadline) override {
    await([&] { return call.done.load(); }, deadline);
  }

  void record_refused_call(Collective collective) override { record_call(collective); }

  void set_timeout(Duration /*timeout*/) override {
    refuse("a change of the timeout", "the coordinator sets the timeout");
  }

  Bytes all_reduce_v(ByteView payload, const NamedMerge& merge) override {
    require_usable();
    call::Signature signature = call::merge_signature(merge.name);
    signature.sequence = ++calls_;
    if (merge.name.empty()) {
      refuse("a merge with no name",
             "a party must not see other parties' payloads; name a merge that the coordinator has");
    }
    call::check_merge_name(merge.name);
    bootstrap::Json request = request_for(signature);
    request["merge"] = merge.name;
    wait_until_idle();
    Bytes result;
    client_->exchange(request, payload, [&](ByteView chunk) {
      if (result.size() + chunk.size() > payload_limit_) {
        throw Error(ErrorCode::too_large,
                    fmt::format("the result is over the limit of {} (RINGWAY_PAYLOAD_LIMIT)",
                                format_bytes(payload_limit_)));
      }
      result.insert(result.end(), chunk.begin(), chunk.end());
    });
    return result;
  }

  std::unique_ptr<engine::Backend> split(int /*color*/, int /*key*/) override {
    refuse("split", "a reduction over a few parties would expose their inputs");
  }
  std::unique_ptr<engine::Backend> grow(std::string_view /*address*/) override {
    refuse("grow", "the coordinator's list of parties is fixed");
  }

  std::unique_ptr<engine::Backend> shrink() override {
    refuse("shrink", "a reduction over fewer parties would expose their inputs");
  }

  std::shared_ptr<transport::Allocation> allocate(std::size_t bytes) override {
    require_usable();
    transport::require_memory(bytes, {});
    // No peer shares memory with a party, so each buffer gets a heap of its own.
    transport::SharedHeap own(os::create_shared_file());
    return own.allocate({&bytes, 1}, 0);
  }

  transport::LocalHeap& local_heap() override {
    require_usable();
    if (!local_heap_)
      local_heap_ = std::make_shared<transport::LocalHeap>(os::create_shared_file());
    return *local_heap_;
  }

  void close() override {
    if (closed_) return;
    run({.purpose = call::Purpose::close});
    closed_ = true;
  }

  void abort(std::string_view reason) override {
    if (is_orphan()) throw_unusable();
    client_->abort(reason);
  }

  [[nodiscard]] engine::Offloader* offloader() override { return nullptr; }
  [[nodiscard]] bool is_federated() const override { return true; }
  [[nodiscard]] std::string host(int rank) const override { return client_->parties()[rank]; }
  [[nodiscard]] std::string transport(int, int) const override { return "tls"; }
  [[nodiscard]] std::string last_algorithm() const override { return calls_ == 0 ? "" : "star"; }

 private:
  struct Transfer {
    call::Signature signature;
    ByteView input;
    std::span<std::byte> output;
  };
  struct StartedCall : engine::Completion {
    Transfer transfer;
  };

  void record_call(Collective collective) {
    if (!is_point_to_point(collective)) ++calls_;
  }

  Transfer prepare(const call::Call& call) {
    require_usable();
    // A refused call uses up a sequence number too, as `Backend::record_refused_call` explains.
    record_call(call.collective);
    if (const std::string_view reason = reason_to_refuse(call.collective); !reason.empty()) {
      refuse(name_of(call.collective), reason);
    }
    if (call.custom != nullptr)
      refuse("a custom operation", "the coordinator reduces, and does not have that function");
    call::Signature signature;
    call::Buffers buffers;
    call::check_call(call, rank_, size_, signature, buffers);
    signature.sequence = calls_;
    const std::size_t bytes = signature.count * size_of(DataType{signature.type});
    return {signature,
            {buffers.input, sends_input(signature, rank_) ? bytes : 0},
            {buffers.output, receives_result(signature, rank_) ? bytes : 0}};
  }

  void execute(const Transfer& transfer) {
    std::span<std::byte> rest = transfer.output;
    client_->exchange(request_for(transfer.signature), transfer.input, [&](ByteView chunk) {
      if (chunk.size() > rest.size())
        throw std::length_error("the coordinator sent more data than the result holds");
      std::ranges::copy(chunk, rest.begin());
      rest = rest.subspan(chunk.size());
    });
    if (!rest.empty())
      throw Error(ErrorCode::mismatch, "the coordinator sent less data than the result holds");
  }

  /// A null `call` ends the thread after the earlier calls.
  void enqueue(std::shared_ptr<StartedCall> call) {
    const std::scoped_lock lock(mutex_);
    started_.push_back(std::move(call));
    changed_.notify_all();
  }

  void await(const std::function<bool()>& condition, Deadline deadline = Deadline::max()) {
    for (Deadline now = Clock::now(); now < deadline; now = Clock::now()) {
      std::unique_lock lock(mutex_);
      if (changed_.wait_until(lock, std::min(deadline, now + kInterruptionInterval), condition))
        return;
      lock.unlock();
      if (is_interrupted()) client_->abort("interrupted");
    }
  }

  void wait_until_idle() override {
    await([&] { return started_.empty(); });
  }

  void progress_loop() {
    for (std::unique_lock lock(mutex_);; changed_.notify_all()) {
      changed_.wait(lock, [&] { return !started_.empty(); });
      const std::shared_ptr<StartedCall> call = started_.front();
      if (!call) return;
      lock.unlock();
      try {
        execute(call->transfer);
      } catch (const Error& error) {
        call->failure = error;
      }
      lock.lock();
      call->done = true;
      started_.pop_front();
    }
  }

  std::unique_ptr<Client> client_;
  std::size_t payload_limit_;
  std::uint32_t calls_ = 0;
  std::shared_ptr<transport::LocalHeap> local_heap_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::shared_ptr<StartedCall>> started_;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<engine::Backend> join_as_party(const bootstrap::Settings& settings) {
  return std::make_unique<Party>(std::make_unique<Client>(settings), settings.payload_limit);
}

}  // namespace ringway::federation

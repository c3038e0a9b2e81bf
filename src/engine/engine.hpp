// The backend of a rank that reaches its peers directly.
//
// A call passes through four stages: `call::Checker` checks the arguments and makes the
// signature, `ProgramCache` finds the compiled program, the call log gives the call its sequence
// number, and `ProgressEngine` runs the program on the executor. A repeated 8-byte call takes about
// 100 ns in all, so every branch and every allocation on that path counts. A send or a receive is
// checked in the same way, but then goes to `MessageEngine`.
#pragma once

#include <memory>
#include <vector>

#include "bootstrap/lobby.hpp"
#include "bootstrap/rendezvous.hpp"
#include "call/checker.hpp"
#include "engine/buffer_claims.hpp"
#include "engine/message_engine.hpp"
#include "engine/offloader.hpp"
#include "engine/program_cache.hpp"
#include "engine/progress_engine.hpp"

namespace ringway::engine {

class Engine final : public Backend, private Offloader {
 public:
  Engine(bootstrap::JoinResult joined, bootstrap::Settings settings, const exec::Load& load);
  ~Engine() override;

  void run(const call::Call& call) override;
  std::shared_ptr<Completion> start(const call::Call& call) override;
  std::shared_ptr<Completion> begin_message(const call::Call& call) override {
    return issue_message(call, /*will_wait=*/true);
  }
  void wait_until(const Completion& call, Deadline deadline) override;
  void wait_until_unused(std::span<const std::byte> bytes) override;
  bool cancel(Completion& call) override;
  void cancel_receives() override {
    if (!is_orphan()) messages_.cancel_receives();
  }
  void record_refused_call(Collective collective) override;
  void set_timeout(Duration timeout) override;
  Bytes all_reduce_v(ByteView payload, const NamedMerge& merge) override;

  // These change the members (engine_members.cpp).
  std::unique_ptr<Backend> shrink() override;
  std::unique_ptr<Backend> grow(std::string_view address) override;
  static std::unique_ptr<Backend> join(std::string_view address,
                                       const bootstrap::Settings& settings);

  // These are built from ordinary calls (engine_services.cpp).
  std::unique_ptr<Backend> split(int color, int key) override;
  std::shared_ptr<transport::Allocation> allocate(std::size_t bytes) override;
  void wait_until_idle() override { progress_.wait_until_idle(); }
  transport::LocalHeap& local_heap() override {
    require_usable();
    return *local_heap_;
  }
  void close() override;

  void abort(std::string_view reason) override;

  [[nodiscard]] Offloader* offloader() override { return this; }

  [[nodiscard]] bool is_federated() const override { return false; }
  [[nodiscard]] int former_rank(int rank) const override { return former_ranks_[rank]; }
  [[nodiscard]] std::string address() const override {
    return peer_infos_[rank_].rails.front().address.host();
  }
  [[nodiscard]] std::string host(int rank) const override { return peer_infos_[rank].host; }
  [[nodiscard]] std::string transport(int rank, int other) const override;
  [[nodiscard]] std::string last_algorithm() const override;

 private:
  // These implement `Offloader`.
  call::Signature enter(Collective collective,
                        const std::function<call::Signature()>& check) override;
  void await(const call::Signature& call, const std::function<control::Stage()>& stage) override;
  void merge_all(const call::Signature& call, call::Payloads& payloads) override;
  void conclude(const call::Signature& call, std::string_view library) override;
  std::shared_ptr<Completion> start_conclusion(const call::Signature& call,
                                               std::string_view library,
                                               std::unique_ptr<OffloadedWork> work) override;
  [[nodiscard]] control::Watchdog& watchdog() override { return watchdog_; }
  [[nodiscard]] const bootstrap::Settings& settings() const override { return settings_; }

  void run_here(const call::Call& call);
  void run_and_wait(const call::Call& call);
  std::shared_ptr<Completion> issue_message(const call::Call& call, bool will_wait);
  void await_claims(BufferClaims& claims, std::span<const std::byte> bytes, bool writes);
  void await_collectives_in(std::span<const std::byte> bytes, bool writes);
  void await_messages_in(const exec::Run& run);
  void await_at_start_up(int rank, const std::function<bool()>& is_ready);
  os::FileDescriptor obtain_shared_file(os::FileInbox& inbox);
  void forget_released();
  void open_lobby();
  void retire(const char* reason);
  std::unique_ptr<Engine> agree_on_survivors();
  [[nodiscard]] std::unique_ptr<Engine> make_successor(bootstrap::JoinResult members) const;
  static std::unique_ptr<Engine> settle(std::unique_ptr<Engine> first);
  const std::shared_ptr<const ProgramCache::Entry>& prepare(const call::Call& call, exec::Run& run);
  const std::shared_ptr<const ProgramCache::Entry>& prepare_part(const call::Call& part,
                                                                 const call::Signature& whole,
                                                                 exec::Run& run);
  void run_part(const call::Call& part, const call::Signature& whole);

  // Later members refer to earlier ones, so the order matters.
  bootstrap::Settings settings_;
  std::vector<bootstrap::PeerInfo> peer_infos_;
  std::vector<int> former_ranks_;
  bool has_successor_ = false;
  exec::Load load_;
  exec::Layout layout_;
  call::Checker checker_{rank_, size_};
  ProgramCache programs_;
  control::CallLog log_;
  std::vector<std::shared_ptr<transport::Allocation>> allocations_;
  control::Control control_;
  control::Watchdog watchdog_;
  os::FileDescriptor links_file_;
  os::FileDescriptor message_links_file_;
  std::shared_ptr<transport::LocalHeap> local_heap_;
  transport::SharedHeap heap_;
  std::unique_ptr<exec::Tracer> tracer_;
  MessageEngine messages_;
  BufferClaims message_claims_;
  BufferClaims collective_claims_;
  /// If this equals the log's digest, the latest call was a send or a receive.
  std::optional<std::uint64_t> digest_at_latest_message_;
  exec::Links links_;
  exec::Executor executor_;
  ProgressEngine progress_;
  std::string_view offload_library_;  // The library that ran the latest offloaded call.
  std::optional<bootstrap::LobbyAddress> lobby_address_;  // The first `grow` sets it.
  std::unique_ptr<bootstrap::Lobby> lobby_;               // Only rank 0 has one.
  bool has_warned_of_port_ = false;
};

}  // namespace ringway::engine

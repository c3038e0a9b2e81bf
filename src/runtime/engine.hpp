#pragma once

#include <memory>
#include <vector>

#include "runtime/driver.hpp"
#include "runtime/program_cache.hpp"
#include "runtime/rendezvous.hpp"

namespace ringway {

class Payloads;

/// A rank among ranks that reach each other: it takes a call from its arguments to its end.
class Engine final : public Backend {
 public:
  Engine(Meeting meeting, Settings settings, const Load& load);

  void run(const Call& call) override;
  std::shared_ptr<Completion> start(const Call& call) override;
  void wait(const Completion& call) override { driver_.wait(call); }
  void refuse_call(Collective collective) override;
  void set_timeout(Duration timeout) override;
  Bytes all_reduce_v(ByteView payload, const NamedMerge& merge) override;

  // Collective services, made of ordinary calls.
  std::unique_ptr<Backend> split(int color, int key) override;
  std::unique_ptr<Backend> shrink() override;
  std::shared_ptr<Allocation> allocate(std::size_t bytes) override;
  void close() override;

  void abort(std::string_view reason) override;

  // The steps of a call that is offloaded.

  /// Numbers a call. `check` returns its signature, or throws to refuse it.
  Signature enter(Collective collective, const std::function<Signature()>& check);
  void await(const Signature& call, const std::function<Stage()>& stage);
  /// Walks the merge tree of an `all_reduce_v`, and leaves the result with `payloads`.
  void merge_all(const Signature& call, Payloads& payloads);
  void conclude(const Signature& call);
  /// Concludes the call in its turn, once its work is done.
  std::shared_ptr<Completion> start_conclusion(const Signature& call,
                                               std::unique_ptr<Offload> work);
  void wait_until_idle() { driver_.wait_until_idle(); }
  [[nodiscard]] Watchdog& watchdog() { return watchdog_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }

  [[nodiscard]] bool is_federated() const override { return false; }
  [[nodiscard]] int former_rank(int rank) const override { return former_ranks_[rank]; }
  [[nodiscard]] std::string host(int rank) const override { return cards_[rank].host; }
  [[nodiscard]] std::string transport(int rank, int other) const override;
  [[nodiscard]] std::string last_algorithm() const override;

 private:
  struct MessageCounts {
    std::uint32_t sent = 0;
    std::uint32_t received = 0;
  };

  FileDescriptor obtain_shared_file(FileInbox& inbox);
  std::unique_ptr<Engine> gather_survivors();
  const std::shared_ptr<const ProgramCache::Entry>& prepare(const Call& call, Run& run);
  const std::shared_ptr<const ProgramCache::Entry>& prepare_part(const Call& part,
                                                                 const Signature& whole, Run& run);
  void run_part(const Call& part, const Signature& whole);

  Settings settings_;
  std::vector<Card> cards_;
  std::vector<int> former_ranks_;
  bool has_shrunk_ = false;
  Load load_;
  Layout layout_;
  ProgramCache programs_;
  CallLog log_;
  std::vector<MessageCounts> messages_;  // By rank.
  std::vector<std::shared_ptr<Allocation>> allocations_;
  Control control_;
  Watchdog watchdog_;
  std::shared_ptr<const FileDescriptor> file_;
  Links links_;
  SharedHeap heap_;
  Executor executor_;
  Driver driver_;
};

}  // namespace ringway

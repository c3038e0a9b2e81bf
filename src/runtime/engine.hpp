#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/driver.hpp"
#include "runtime/program_cache.hpp"
#include "runtime/rendezvous.hpp"

namespace ringway {

/// What a `Communicator` is: it takes a call from its arguments to its end.
class Engine {
 public:
  Engine(Meeting meeting, Settings settings, const Load& load);

  void run(const Call& call);
  std::shared_ptr<Errand> start(const Call& call);

  // Collective services, made of ordinary calls.
  /// The meeting of this rank's subgroup, if it joins one.
  std::optional<Meeting> split(int color, int key);
  std::shared_ptr<Allocation> allocate(std::size_t bytes);
  void close();

  void abort(std::string_view reason);

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] const std::vector<Card>& cards() const { return cards_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const Load& load() const { return load_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] std::string last_algorithm() const;
  Driver& driver() { return driver_; }
  /// Whether this is a copy in a forked child, which must be neither used nor destroyed.
  [[nodiscard]] bool is_orphan() const { return process_.forked_since(); }

 private:
  struct MessageCounts {
    std::uint32_t sent = 0;
    std::uint32_t received = 0;
  };

  FileDescriptor obtain_shared_file(FileInbox& inbox);
  const std::shared_ptr<const ProgramCache::Entry>& prepare(const Call& call, Run& run);
  [[noreturn]] void refuse_all_calls() const;

  ProcessMark process_;
  int rank_;
  int size_;
  bool closed_ = false;
  Settings settings_;
  std::vector<Card> cards_;
  Load load_;
  Layout layout_;
  CallLog log_;
  std::vector<MessageCounts> messages_;  // By rank.
  std::vector<std::shared_ptr<Allocation>> allocations_;
  Control control_;
  Watchdog watchdog_;
  std::shared_ptr<const FileDescriptor> file_;
  Links links_;
  SharedHeap heap_;
  Executor executor_;
  ProgramCache programs_;
  Driver driver_;
};

}  // namespace ringway

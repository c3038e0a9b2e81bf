// Renders the results of `ringway bench`, in the columns of nccl-tests.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include <ringway/types.hpp>

#include "base/collective.hpp"

namespace ringway::report {

/// The heading describes the conditions under which the results were measured.
struct BenchHeading {
  struct Rank {
    std::string host;
    std::vector<int> cpus;
  };
  /// The library uses this algorithm from this size on.
  struct Choice {
    std::string name;
    std::size_t from_bytes;
  };

  Collective collective;
  int calls;
  int warm_ups;
  int checks;
  std::string buffers;  ///< This is "plain", "allocated" or "cuda".
  std::vector<Rank> ranks{};
  std::set<std::string> transports{};
  std::vector<Choice> algorithms{};
  double compute_seconds = 0;  ///< A training step computes for so long. It is 0 without --compute.
  int buckets = 0;
};

struct BenchRow {
  /// A row has one measurement out of place, and one in place.
  struct Measurement {
    double seconds = 0;
    double algbw = 0;  ///< Both bandwidths are in GB/s.
    double busbw = 0;
    std::optional<std::size_t> wrong;  ///< This counts elements on all ranks, if they were checked.
  };

  std::size_t bytes;
  std::size_t count;
  DataType type;
  Op op;
  int root;
  std::string algorithm{};
  Measurement out_of_place{};
  Measurement in_place{};
  double step_seconds = 0;
  double exposed_seconds = 0;  ///< This part of a step is not hidden behind its compute.
};

class BenchReport {
 public:
  explicit BenchReport(BenchHeading heading) : heading_(std::move(heading)) {}
  void add(BenchRow row) { rows_.push_back(std::move(row)); }
  [[nodiscard]] std::size_t wrong() const;

  [[nodiscard]] std::string table_head() const;
  /// Returns the row that was added last.
  [[nodiscard]] std::string table_row() const;
  [[nodiscard]] std::string table_foot() const;
  [[nodiscard]] std::string json() const;

 private:
  BenchHeading heading_;
  std::vector<BenchRow> rows_;
};

}  // namespace ringway::report

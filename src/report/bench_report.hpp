// The results of `ringway bench`, in the columns and by the formulas of nccl-tests.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include <ringway/types.hpp>

#include "base/collective.hpp"

namespace ringway::report {

/// The circumstances that belong with any measured result.
struct BenchHeading {
  struct Rank {
    std::string host;
    std::vector<int> cpus;
  };
  struct Choice {
    std::string name;
    std::size_t from_bytes;
  };

  Collective collective;
  int calls;
  int warm_ups;
  int checks;
  std::string buffers;  ///< "plain", "allocated" or "cuda".
  std::vector<Rank> ranks{};
  std::set<std::string> transports{};
  std::vector<Choice> algorithms{};
  double compute_seconds = 0;  ///< Beside the calls of a step; 0 if no steps are measured.
  int buckets = 0;
};

struct BenchRow {
  struct Half {
    double seconds = 0;
    std::optional<std::size_t> wrong;  ///< Elements, on all ranks; missing if unchecked.
  };

  std::size_t bytes;
  std::size_t count;
  DataType type;
  Op op;
  int root;
  std::string algorithm{};
  Half out_of_place{};
  Half in_place{};
  double step_seconds = 0;
};

class BenchReport {
 public:
  explicit BenchReport(BenchHeading heading) : heading_(std::move(heading)) {}
  void add(BenchRow row) { rows_.push_back(std::move(row)); }
  [[nodiscard]] std::size_t wrong() const;

  [[nodiscard]] std::string table_head() const;
  /// For the row added last.
  [[nodiscard]] std::string table_row() const;
  [[nodiscard]] std::string table_foot() const;
  [[nodiscard]] std::string json() const;

 private:
  [[nodiscard]] double busbw(const BenchRow& row, const BenchRow::Half& half) const;

  BenchHeading heading_;
  std::vector<BenchRow> rows_;
};

}  // namespace ringway::report

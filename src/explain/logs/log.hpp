// What the output of a benchmark, or of NCCL itself, says. Nothing here is inferred.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.hpp"
#include "explain/finding.hpp"
#include "explain/input_file.hpp"
#include "explain/logs/nccl_info.hpp"

namespace ringway::explain {

inline constexpr std::size_t kMaxLogBytes = kGiB;
inline constexpr std::size_t kMaxTables = 20'000;
inline constexpr int kMaxRanks = 1 << 20;

struct Row {
  struct Half {
    double seconds = 0;
    double algbw = 0;  ///< In GB/s, as printed.
    double busbw = 0;
    std::optional<double> wrong{};  ///< Elements, or in old tables the largest error.
    double algbw_error = 0;  ///< Beyond its last digit, where it is reckoned from a rounded time.
  };

  std::size_t line = 0;
  std::size_t bytes = 0;
  std::size_t count = 0;  ///< 0 if there is no such column.
  std::string type{};
  std::string op{};  ///< "none", or empty if there is no such column.
  std::optional<int> root{};
  Half first{};  ///< Out of place, if there are both.
  std::optional<Half> in_place{};

  /// Of the faster half: a stray delay seldom hits both.
  [[nodiscard]] double best_seconds() const;
};

struct RankLine {
  std::string host;
  int group = 0;
  int device = 0;
};

/// One start of a program.
struct Run {
  std::string program{};  ///< Such as "all_reduce".
  std::string software{};
  std::string gpu{};
  std::map<int, RankLine> ranks{};  ///< Those that are listed.
  int rank_count = 0;               ///< Where something other than the list says it, or 0.
  int host_count = 0;
  int gpus_per_thread = 1;
  int gpus_per_process = 1;
  bool is_ringway = false;  ///< Its bench, on host memory.
  std::string transport{};  ///< Of Ringway's bench, as is the next.
  std::string algorithm{};  ///< At the largest size.
  bool has_wrong_values = false;
  NcclInfo info{};
};

/// One sweep over sizes, with one type and operation.
struct Table {
  std::size_t run;  ///< Among the log's.
  std::vector<Row> rows{};
};

struct Log {
  std::string input;
  std::vector<Run> runs{};
  std::vector<Table> tables{};
  std::vector<UnreadLine> unread{};
  std::vector<std::string> errors{};  ///< The first few lines that report one.
  bool is_recognised = false;         ///< Something in it comes from NCCL or a benchmark.
};

/// Of nccl-tests, rccl-tests or `ringway bench`, or any output with NCCL's own lines in it.
Log read_text_log(const std::string& input, std::string_view text);
/// What those three write as JSON. Empty if the text does not begin as JSON does.
std::optional<Log> read_json_log(const std::string& input, std::string_view text);

/// Adds a row to the last table, or begins one if the row cannot belong to it.
void add_row(Log& log, Row row, bool begins_table);

}  // namespace ringway::explain

#include "explain/benchmarks/text_log.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "base/errors.hpp"
#include "base/names.hpp"
#include "explain/benchmarks/row_parser.hpp"
#include "explain/scan.hpp"

namespace ringway::explain::benchmarks {
namespace {

constexpr std::size_t kNotFound = std::string_view::npos;
// These limits bound what a damaged file can cost.
constexpr std::size_t kMaxUnread = 100'000;
constexpr int kMaxLocalDevices = 256;

/// mpirun puts a tag such as "[1,0]<stdout>:" before everything that a rank flushes.
std::string without_tags(std::string_view line) {
  std::string plain;
  for (std::size_t end = 0; (end = line.find("]<std")) != kNotFound;) {
    plain.append(line.substr(0, std::min(line.rfind('[', end), end))).append(" ");
    const std::size_t close = std::min(line.find('>', end), line.size() - 1);
    line.remove_prefix(close + (line.substr(close).starts_with(">:") ? 2 : 1));
  }
  return plain.append(line);
}

/// Returns "all_reduce" for a line with "./build/all_reduce_perf".
std::string program_in(std::string_view lower) {
  const std::string_view before = lower.substr(0, lower.find("_perf"));
  return std::string(before.substr(before.find_last_not_of("abcdefghijklmnopqrstuvwxyz_") + 1));
}

/// A state machine over the lines. A row stays open until the next row or heading begins, because
/// its remaining cells may follow on later lines.
class TextLogParser {
 public:
  explicit TextLogParser(const std::string& input) : log_{.input = input, .runs = {Run{}}} {}

  Log parse(std::string_view text) && {
    while (!text.empty()) read_next_line(text);
    end_row();
    return std::move(log_);
  }

  bool finds_benchmark_output(std::string_view text) && {
    while (!text.empty()) {
      read_next_line(text);
      const Run& run = log_.runs.back();
      if (!log_.tables.empty() || run.info.lines > 0 || !run.ranks.empty()) return true;
    }
    end_row();
    return has_benchmark_output(log_);
  }

 private:
  /// Reads the first line of `text`, and removes it.
  void read_next_line(std::string_view& text) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    ++line_;
    read_line(without_tags(with_plain_spaces(without_colours(line))));
  }

  [[nodiscard]] bool run_has_rows() const {
    return open_row_ || (!log_.tables.empty() && log_.tables.back().run + 1 == log_.runs.size());
  }

  /// Returns the run that a heading belongs to. If the last run already has rows, a new run begins.
  Run& run_for_heading() {
    if (run_has_rows()) {
      end_row();
      log_.runs.emplace_back();
      is_in_table_ = false;
    }
    return log_.runs.back();
  }

  void read_line(std::string_view line) {
    std::size_t start = find_nccl_line(line);
    if (start == kNotFound) return read_program_output(line);
    if (line.substr(start).find(':') < line.substr(start).find(' '))
      start = host_start(line, start);
    read_program_output(line.substr(0, start));
    line.remove_prefix(start);
    if (has(line, "NCCL WARN")) note_error(line, log_.errors);
    const bool begins_job = has(line, "NCCL INFO Bootstrap") && !is_in_table_;
    (begins_job ? run_for_heading() : log_.runs.back()).info.read(line);
    hosts_.emplace(line.substr(0, line.find(':')));
    log_.is_recognised = true;
  }

  /// Returns where the host name of an NCCL line really begins. If NCCL interrupts a row, no blank
  /// separates the row's last cell from the host name.
  [[nodiscard]] std::size_t host_start(std::string_view line, std::size_t start) const {
    const std::string_view word = line.substr(start, line.find(':', start) - start);
    const Words before = words_of(line.substr(0, start));
    if (last_cells(before).empty() && !begin_row(before)) return start;
    constexpr std::size_t kMaxCellLength = 16;
    for (std::size_t cut = 0; cut < std::min(word.size(), kMaxCellLength); ++cut) {
      if (hosts_.contains(word.substr(cut))) return start + cut;
    }
    for (const std::string_view cell : {"-1", "N/A", "sum", "none", "float"}) {
      if (word.starts_with(cell)) return start + cell.size();
    }
    return start + (word.starts_with('0') ? 1 : 0);
  }

  /// Reads text that does not come from NCCL itself.
  void read_program_output(std::string_view line) {
    const Words words = words_of(line);
    if (words.empty()) return;
    if (std::optional<Row> row = row_by_header(custom_header_, words)) {
      row->line = line_;
      add(std::move(*row));
    } else if (std::optional<PartialRow> begun = begin_row(words)) {
      end_row();
      open_row_ = std::move(begun);
      open_row_->row.line = line_;
      open_row_->text = excerpt(line);
    } else if (const auto cells = last_cells(words);
               open_row_ && !open_row_->is_complete() && !cells.empty() && cells.size() % 4 == 0) {
      open_row_->cells.insert(open_row_->cells.end(), cells.begin(), cells.end());
    } else if (!read_annotation(line, lower_case(line))) {
      const bool names_type = std::ranges::any_of(words, element_bytes);
      if (resembles_row(words) && (is_in_table_ || names_type)) {
        leave_unread(line_, excerpt(line),
                     "the row does not begin with a size, a count and a type");
      }
    }
  }

  void end_row() {
    if (!open_row_) return;
    PartialRow text = std::exchange(open_row_, std::nullopt).value();
    const std::string reason = text.finish(has_cpu_times_);
    reason.empty() ? add(std::move(text.row)) : leave_unread(text.row.line, text.text, reason);
  }

  void add(Row row) {
    add_row(log_, std::move(row), std::exchange(begins_table_, false));
    is_in_table_ = true;
  }

  void leave_unread(std::size_t line, const std::string& text, const std::string& reason) {
    if (log_.unread.size() == kMaxUnread)
      throw_invalid("more than {} rows are damaged", kMaxUnread);
    log_.unread.push_back({log_.input, line, text, reason});
  }

  /// Returns whether the line is a heading, a header or a footer of a benchmark.
  bool read_annotation(std::string_view line, std::string_view lower) {
    if (read_heading(line, lower) || read_rank(line, lower)) {
      log_.is_recognised = true;
    } else if (has(lower, "out of bounds values") || has(lower, "avg bus bandwidth")) {
      end_row();
      log_.runs.back().has_wrong_values |= has(lower, "failed");
      is_in_table_ = false;
      has_seen_footer_ = log_.is_recognised = true;
    } else if (has(lower, "busbw") && (has(lower, "size") || has(lower, "bytes"))) {
      read_header(lower);
    } else {
      read_other_output(line, lower);
      return false;
    }
    return true;
  }

  bool read_heading(std::string_view line, std::string_view lower) {
    if (has(lower, "minbytes") && has(lower, "maxbytes")) {
      Run& run = run_for_heading();
      run.gpus_per_thread =
          std::clamp(number_after(lower, "ngpus ").value_or(1), 1, kMaxLocalDevices);
      run.gpus_per_process =
          run.gpus_per_thread *
          std::clamp(number_after(lower, "nthread ").value_or(1), 1, kMaxLocalDevices);
    } else if (has(lower, "ringway version ")) {
      Run& run = run_for_heading();
      const std::string_view rest = after(lower, "ringway version ");
      run.software = "Ringway " + printable(rest.substr(0, rest.find(':')));
      run.program = printable(first_word(after(rest, ":")));
      run.is_ringway = !has(lower, "buffers: cuda");
    } else if (log_.runs.back().is_ringway && has(lower, "transport: ")) {
      log_.runs.back().transport = excerpt(after(lower, "transport: "));
    } else if (log_.runs.back().is_ringway && has(lower, "algorithm: ")) {
      log_.runs.back().algorithm = excerpt(after(lower, "algorithm: "));
    } else if (std::string software = software_in(line); !software.empty()) {
      (is_in_table_ ? log_.runs.back() : run_for_heading()).software = std::move(software);
    } else {
      return false;
    }
    return true;
  }

  /// Reads "Rank 3 Group 0 Pid 7 on host device 3 [0x4e] NVIDIA H100" or "Rank 3 on host cpus 0-1".
  bool read_rank(std::string_view line, std::string_view lower) {
    const std::optional<int> rank = number_after(lower, "rank ");
    const std::size_t on = std::min(lower.find(" on ", lower.find("rank ")), lower.size());
    const bool has_gpu = has(lower, " pid ") && has(lower, " device ");
    const bool has_cpus = on < lower.size() && has(lower, " cpus ") &&
                          log_.runs.back().software.starts_with("Ringway");
    if (!rank || *rank >= kMaxRanks || !(has_gpu || has_cpus)) return false;
    Run& run = run_for_heading();
    const std::string host =
        printable(first_word(trimmed(line.substr(std::min(on + 4, line.size())))));
    hosts_.insert(host);
    run.ranks[*rank] = {
        host, number_after(lower, " group ").value_or(0),
        std::min(number_after(lower, " device ").value_or(0), kMaxLocalDevices - 1)};
    if (has_gpu && run.gpu.empty()) {
      const std::string_view device = trimmed(line.substr(lower.find(" device ") + 8));
      run.gpu = printable(after(device, has(device, "] ") ? "] " : " "));
    }
    return true;
  }

  void read_header(std::string_view lower) {
    end_row();
    if (has_seen_footer_) run_for_heading();
    has_seen_footer_ = false;
    begins_table_ = is_in_table_ = true;
    has_cpu_times_ = has(lower, "cputime");
    custom_header_ = words_of(lower);
    std::erase_if(custom_header_,
                  [](const std::string& word) { return word == "#" || word.starts_with('('); });
    const auto names_hosts = [](const std::string& word) {
      return !word.ends_with(':') &&
             (has(word, "node") || has(word, "host") || word == "src" || word == "pair") &&
             !has(word, "pernode");
    };
    const auto size = std::ranges::find(custom_header_, "size");
    const bool is_standard =
        custom_header_.end() - size > 2 && size[1] == "count" && size[2] == "type";
    if (is_standard || std::ranges::any_of(custom_header_, names_hosts)) custom_header_.clear();
  }

  /// Reads what a shell, a launcher or a person has put between the tables.
  void read_other_output(std::string_view line, std::string_view lower) {
    constexpr std::size_t kMaxTitleLength = 48;
    if (note_error(line, log_.errors)) {
      log_.is_recognised |= has(lower, "nccl") || has(lower, "test failure");
    } else if (has(lower, "_perf") && !has(lower, "concluded")) {
      run_for_heading().program = program_in(lower);
    } else if (const std::size_t end = lower.find("node");
               end != kNotFound && lower.size() < kMaxTitleLength) {
      // The line may be a title such as "== 4 nodes ==".
      const Words words = split(lower.substr(0, end), " -=#*:");
      const std::optional<int> hosts =
          words.size() == 1 ? number_after(words[0], "") : std::nullopt;
      if (hosts && *hosts <= kMaxRanks) run_for_heading().host_count = *hosts;
    }
  }

  Log log_;
  std::size_t line_ = 0;
  std::optional<PartialRow> open_row_;
  std::set<std::string, std::less<>> hosts_;
  // The header is empty if it is the standard one, or that of a table of node pairs.
  Words custom_header_;
  bool is_in_table_ = false;
  bool begins_table_ = false;
  bool has_seen_footer_ = false;
  bool has_cpu_times_ = false;
};

}  // namespace

bool is_text_log(std::string_view text) { return TextLogParser("").finds_benchmark_output(text); }

Log parse_text_log(const InputFile& file) { return TextLogParser(file.name).parse(file.text); }

}  // namespace ringway::explain::benchmarks

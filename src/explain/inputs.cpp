#include "explain/inputs.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "explain/logs/row_text.hpp"

namespace ringway::explain {
namespace {

namespace fs = std::filesystem;

/// Returns whether the file is of a known kind.
bool read_file(Inputs& inputs, const std::string& path) {
  const std::string text = read_text(path, kMaxLogBytes);
  const std::string name = path == "-" ? "standard input" : printable(path, 4096);
  inputs.files.push_back(path);
  if (traces::is_trace(text)) return traces::read({name, text}, inputs.traces, inputs.unread);
  std::optional<Log> log = read_json_log(name, text);
  if (!log) log = read_text_log(name, text);
  const auto has_lines = [](const Run& run) { return run.info.lines > 0 || !run.ranks.empty(); };
  const auto has_row = [](const UnreadLine& row) {
    return begin_row(words_of(row.text)).has_value();
  };
  if (log->tables.empty() && std::ranges::none_of(log->runs, has_lines) &&
      std::ranges::none_of(log->unread, has_row)) {
    if (pairs::read({name, text}, inputs.pairs, inputs.unread)) return true;
  }
  if (!log->is_recognised && log->errors.empty() && log->unread.empty()) return false;
  inputs.unread.insert(inputs.unread.end(), log->unread.begin(), log->unread.end());
  if (!log->tables.empty() && !log->errors.empty())
    inputs.remarks.push_back(fmt::format("{} also reports: {}", name, log->errors.front()));
  (log->tables.empty() ? inputs.bare_logs : inputs.logs).push_back(std::move(*log));
  return true;
}

void read_folder(Inputs& inputs, const std::string& folder) {
  std::vector<std::string> paths;
  for (const auto& entry :
       fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied)) {
    if (entry.is_regular_file() && !entry.path().filename().string().starts_with('.'))
      paths.push_back(entry.path());
    if (paths.size() > kMaxInputs) throw_invalid("{} has over {} files", folder, kMaxInputs);
  }
  std::ranges::sort(paths, is_naturally_before);
  std::vector<std::string> left_out;
  for (const std::string& path : paths) {
    try {
      if (!read_file(inputs, path))
        left_out.push_back(fmt::format("{}: it is of no known kind", path));
    } catch (const Error& error) {
      left_out.push_back(fmt::format("{}: {}", path, error.what()));
    }
  }
  if (paths.empty()) throw_invalid("{} has no file", folder);
  if (left_out.size() == paths.size()) throw_invalid("{}", left_out.front());
  if (left_out.empty()) return;
  inputs.remarks.push_back(fmt::format("Of {} files, {} left out. {}", paths.size(),
                                       left_out.size(), printable(left_out.front(), 300)));
}

void lend_nccl_lines(Inputs& inputs) {
  NcclInfo all;
  for (const Log& log : inputs.bare_logs) {
    for (const Run& run : log.runs) all.merge(run.info);
  }
  for (Log& log : inputs.logs) {
    for (Run& run : log.runs) {
      const bool is_other_job =
          all.ranks > 0 && !run.ranks.empty() && run.ranks.rbegin()->first + 1 != all.ranks;
      if (run.info.lines == 0 && !run.is_ringway && !is_other_job) run.info = all;
    }
  }
}

}  // namespace

Inputs read_inputs(const std::vector<std::string>& paths) {
  Inputs inputs;
  for (const std::string& path : paths) {
    std::error_code absent;
    if (fs::is_directory(path, absent)) {
      read_folder(inputs, path);
      continue;
    }
    with_error_context(path, [&] {
      if (!read_file(inputs, path)) {
        throw_invalid(
            "it has no table of nccl-tests or ringway bench, no line of NCCL's, no trace and no "
            "pairs of nodes");
      }
    });
  }
  lend_nccl_lines(inputs);
  return inputs;
}

std::vector<pairs::PairTable> pairs_among(const std::vector<Judgement>& judgements) {
  std::map<std::string, pairs::PairTable> by_test;
  for (const Judgement& judgement : judgements) {
    const Setting& setting = judgement.setting;
    if (setting.hosts != 2 || setting.host_names.size() != 2 || judgement.points.empty()) continue;
    const Point& largest = judgement.points.back();
    const std::string test = fmt::format("{} of {} on {} ranks", setting.name,
                                         format_bytes(largest.bytes), setting.ranks);
    pairs::PairTable& table =
        by_test.try_emplace(test, pairs::PairTable{"the logs", test, {}}).first->second;
    table.results.push_back({setting.host_names[0], setting.host_names[1], largest.busbw});
  }
  std::vector<pairs::PairTable> tables;
  for (auto& [test, table] : by_test) {
    std::set<std::pair<std::string, std::string>> distinct;
    for (const pairs::PairResult& result : table.results)
      distinct.insert(std::minmax(result.left, result.right));
    if (distinct.size() >= 3) tables.push_back(std::move(table));
  }
  return tables;
}

}  // namespace ringway::explain

#include "report/explanation.hpp"

#include <algorithm>
#include <filesystem>
#include <numeric>

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/text_file.hpp"
#include "explain/changes.hpp"
#include "explain/suspects.hpp"
#include "report/log_answers.hpp"
#include "report/pair_report.hpp"
#include "report/table_story.hpp"
#include "report/text/numbers.hpp"
#include "report/text/prose.hpp"
#include "report/text/table.hpp"
#include "report/trace_report.hpp"

namespace ringway::report {
namespace {

using explain::Judgement;
using explain::Verdict;

constexpr std::size_t kMaxListed = 8;
constexpr std::size_t kMaxUnreadListed = 3;
constexpr std::size_t kMaxDrawn = 48;

/// The slowest first, and of the rest the largest.
std::vector<std::size_t> by_concern(const std::vector<Judgement>& judgements) {
  std::vector<std::size_t> order(judgements.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t index) {
    const Judgement& judgement = judgements[index];
    return std::tuple(
        judgement.has_wrong_values(), judgement.verdict,
        judgement.verdict == Verdict::slow ? -judgement.share() : judgement.setting.ranks);
  });
  return order;
}

/// Of the `most` that matter most, in the inputs' order.
std::vector<std::size_t> selection(const std::vector<Judgement>& judgements, std::size_t most) {
  std::vector<std::size_t> shown = by_concern(judgements);
  shown.resize(std::min(shown.size(), most));
  std::ranges::sort(shown);
  return shown;
}

Rows overview(const std::vector<Judgement>& judgements, std::size_t most) {
  Rows rows{{"table", "collective", "ranks", "size", "GB/s", "expected", "verdict"}};
  for (const std::size_t index : selection(judgements, most)) {
    const Judgement& judgement = judgements[index];
    const explain::Point largest =
        judgement.points.empty() ? explain::Point{} : judgement.points.back();
    std::string name = std::filesystem::path(judgement.log->input).filename();
    if (name.size() > 36) name = name.substr(0, 20) + "..." + name.substr(name.size() - 13);
    rows.push_back(
        {fmt::format("{}:{}", printable(name), judgement.table->rows.front().line),
         judgement.setting.name,
         judgement.setting.ranks > 0 ? std::to_string(judgement.setting.ranks) : "?",
         format_amount(static_cast<double>(largest.bytes)), format_bandwidth(largest.busbw),
         judgement.curves.empty() ? "?" : format_bandwidth(judgement.expected_busbw(largest.bytes)),
         verdict_name(judgement.verdict) + (judgement.has_wrong_values() ? ", WRONG" : "")});
  }
  return rows;
}

std::string tally(const std::vector<Judgement>& judgements) {
  std::vector<std::string> counts;
  for (const Verdict verdict : {Verdict::slow, Verdict::unknown, Verdict::healthy}) {
    const auto count = std::ranges::count(judgements, verdict, &Judgement::verdict);
    if (count == std::ssize(judgements)) return fmt::format("all {} tables.", count);
    if (count > 0) counts.push_back(fmt::format("{} {}", count, verdict_name(verdict)));
  }
  return fmt::format("of {}, {}.", counted(judgements.size(), "table"), fmt::join(counts, ", "));
}

std::string describe(const explain::UnreadLine& row) {
  return fmt::format("{}:{}: {}: {}", row.input, row.line, row.reason, row.text);
}

/// The first answer has the text and the drawing of all.
template <class Diagnoses>
std::vector<Answer> answers_of(const Diagnoses& all, auto text, auto json, auto draw) {
  std::vector<Answer> answers;
  for (const Json& each : json(all))
    answers.push_back({all[answers.size()].verdict, "", each, [](html::Page&) {}});
  if (answers.empty()) return answers;
  answers.front().text = text(all);
  answers.front().draw = [all, draw](html::Page& page) { draw(page, all); };
  return answers;
}

Json list_of(const std::vector<Answer>& answers) {
  Json list = Json::array();
  for (const Answer& answer : answers) list.push_back(answer.json);
  return list;
}

}  // namespace

Explanation::Explanation(const explain::Inputs& inputs, const explain::Overrides& given)
    : inputs_(inputs), expectations_(given), paired_(inputs.pairs) {
  for (const explain::Log& log : inputs.logs) {
    for (const explain::Table& table : log.tables) {
      with_error_context(log.input, [&] {
        Judgement& made = judgements_.emplace_back(judge(log, table, given, expectations_));
        made.suspects = find_suspects(made);
        made.changes = find_changes(made, given);
      });
    }
  }
  for (const Judgement& judgement : judgements_)
    tables_.push_back(answer_table(judgement, expectations_));
  if (inputs.logs.size() == 2) compared_ = compare(judgements_, inputs.logs[0], inputs.logs[1]);
  for (const explain::Comparison& comparison : compared_)
    comparisons_.push_back(answer_comparison(comparison));
  logs_ = answer_bare_logs(inputs.bare_logs);
  std::ranges::move(pairs_among(judgements_), std::back_inserter(paired_));
  pairs_ = answers_of(explain::pairs::diagnose(paired_, given), pairs_text, pairs_json, draw_pairs);
  traces_ = answers_of(explain::traces::diagnose(inputs.traces, given), traces_text, traces_json,
                       draw_traces);
}

bool Explanation::has_findings() const {
  const auto has_lines = [](const explain::Log& log) {
    return log.errors.empty() &&
           std::ranges::any_of(log.runs, [](const auto& run) { return run.info.lines > 0; });
  };
  return !tables_.empty() || !pairs_.empty() || !traces_.empty() ||
         std::ranges::any_of(inputs_.bare_logs, has_lines);
}

bool Explanation::has_failures() const {
  return std::ranges::any_of(judgements_, &Judgement::has_wrong_values) ||
         std::ranges::any_of(inputs_.bare_logs,
                             [](const explain::Log& log) { return !log.errors.empty(); });
}

Verdict Explanation::verdict() const {
  std::optional<Verdict> worst;
  for (const auto* const answers : {&tables_, &comparisons_, &pairs_, &traces_}) {
    // Two logs that are compared, or many of pairs, need no absolute figure.
    const bool is_settled = answers == &tables_ && !(comparisons_.empty() && pairs_.empty());
    for (const Answer& answer : *answers) {
      if (!is_settled || answer.verdict != Verdict::unknown)
        worst = std::max(worst, std::optional(answer.verdict));
    }
  }
  return worst.value_or(Verdict::unknown);
}

std::string Explanation::text(bool shows_all) const {
  std::vector<std::string> parts;
  std::string compared;
  for (const Answer& answer : comparisons_) compared += answer.text;
  parts.push_back(compared);
  for (const auto* const answers : {&traces_, &pairs_}) {
    for (const Answer& answer : *answers) parts.push_back(answer.text);
  }
  if (tables_.size() > 1) {
    const std::size_t most = shows_all ? tables_.size() : kMaxListed;
    const Verdict worst = std::ranges::max(tables_, {}, &Answer::verdict).verdict;
    parts.push_back(
        verdict_lines(worst, tally(judgements_) + (shows_all ? "" : " --all explains each.")) +
        columns(overview(judgements_, most), "<<>>>><") +
        (tables_.size() > most ? fmt::format("and {} more\n", tables_.size() - most) : ""));
  }
  const std::size_t worst_only = tables_.size() == 1 || pairs_.empty() ? 1 : 0;
  for (const std::size_t index : selection(judgements_, shows_all ? tables_.size() : worst_only))
    parts.push_back(tables_[index].text);
  for (const Answer& answer : logs_) parts.push_back(answer.text);

  std::string notes;
  for (const std::string& remark : inputs_.remarks) notes += labelled("Note", remark);
  const std::size_t listed =
      shows_all ? inputs_.unread.size() : std::min(inputs_.unread.size(), kMaxUnreadListed);
  for (const explain::UnreadLine& row : std::span{inputs_.unread}.first(listed))
    notes += labelled("Not read", describe(row));
  if (listed < inputs_.unread.size())
    notes += labelled("Not read", fmt::format("{}, which --all lists",
                                              counted(inputs_.unread.size() - listed, "more row")));
  parts.push_back(notes);
  std::erase(parts, "");
  std::string text = fmt::format("{}", fmt::join(parts, "\n"));
  const std::string lead = verdict_lines(verdict(), "");
  if (!text.starts_with(trimmed(lead)))
    text.insert(0, verdict_lines(verdict(), "that is the worst of the answers below.") + "\n");
  return text;
}

std::string Explanation::json() const {
  Json rows = Json::array();
  for (const auto& [input, line, text, reason] : inputs_.unread)
    rows.push_back({{"input", input}, {"line", line}, {"text", text}, {"reason", reason}});
  return printed({{"format", 1},
                  {"verdict", verdict_name(verdict())},
                  {"tables", list_of(tables_)},
                  {"comparisons", list_of(comparisons_)},
                  {"logs", list_of(logs_)},
                  {"pairs", list_of(pairs_)},
                  {"traces", list_of(traces_)},
                  {"unread", rows},
                  {"notes", inputs_.remarks}});
}

std::string Explanation::html() const {
  const std::string terminal = text(false);
  const std::size_t colon = terminal.find(':');
  const std::string detail = tables_.size() > 1 ? tally(judgements_) : "";
  html::Page page("ringway explain", {tone_of(verdict()), terminal.substr(0, colon), detail});
  for (const auto* const answers : {&comparisons_, &traces_, &pairs_}) {
    for (const Answer& answer : *answers) answer.draw(page);
  }
  if (tables_.size() > kMaxDrawn) {
    page.section("All tables", {},
                 fmt::format("the {} that matter most follow in full", kMaxDrawn));
    page.table(overview(judgements_, tables_.size()), "<<>>>><");
  }
  for (const std::size_t index : selection(judgements_, kMaxDrawn)) tables_[index].draw(page);
  for (const Answer& answer : logs_) answer.draw(page);
  std::vector<std::string> rows = inputs_.remarks;
  for (const explain::UnreadLine& row : inputs_.unread) rows.push_back(describe(row));
  page.section("What was not read");
  page.list(rows);
  return page.html();
}

}  // namespace ringway::report

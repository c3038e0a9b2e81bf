#include "report/log_answers.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "base/text.hpp"
#include "explain/suspects.hpp"
#include "report/html/page.hpp"
#include "report/svg/chart.hpp"
#include "report/table_story.hpp"
#include "report/text/numbers.hpp"
#include "report/text/prose.hpp"

namespace ringway::report {
namespace {

using explain::Comparison;
using explain::Judgement;
using explain::Verdict;

template <class Value>
Json null_unless(bool is_known, const Value& value) {
  return is_known ? Json(value) : Json();
}
Json text_json(const std::string& text) { return null_unless(!text.empty(), text); }

Json point_json(const Judgement& judgement, const explain::Point& point) {
  const bool expects = !judgement.curves.empty();
  return {{"bytes", point.bytes},
          {"seconds", point.seconds},
          {"busbw", point.busbw},
          {"expected_seconds", expects ? Json(judgement.expected_seconds(point.bytes)) : Json()},
          {"expected_busbw", expects ? Json(judgement.expected_busbw(point.bytes)) : Json()}};
}

void add_model(Json& json, const Judgement& judgement) {
  if (judgement.curves.empty() || !judgement.hardware) return;
  const explain::Curve& curve = judgement.curves.front();
  const simulate::Network::Name cut = curve.scene->network.name(curve.scene->busiest().link);
  json["algorithm"] = name_of(curve.algorithm);
  json["peak_busbw"] = judgement.busbw(1, curve.seconds_a_byte);
  json["bottleneck"] = {{"from", cut.from},
                        {"to", cut.to},
                        {"name", cut.all},
                        {"technology", name_of(curve.technology)}};
  if (judgement.setting.hosts <= judgement.hardware->domain_hosts) return;
  const topology::HostNetwork network = judgement.hardware->network;
  json["network"] = {{"ports", network.ports},
                     {"bandwidth", network.line_rate.bytes_per_second() / 1e9},
                     {"assumed", judgement.is_network_assumed}};
}

Json table_json(const Judgement& judgement, const TableStory& story) {
  const explain::Setting& setting = judgement.setting;
  Json points = Json::array();
  for (const explain::Point& point : judgement.points)
    points.push_back(point_json(judgement, point));
  const auto largest = [&](const char* key) {
    return points.empty() ? Json() : points.back()[key];
  };
  Json json{{"input", judgement.log->input},
            {"line", judgement.table->rows.front().line},
            {"verdict", verdict_name(judgement.verdict)},
            {"summary", story.headline},
            {"needs", text_json(judgement.needs)},
            {"collective", setting.name},
            {"type", text_json(judgement.table->rows.front().type)},
            {"ranks", null_unless(setting.ranks > 0, setting.ranks)},
            {"hosts", null_unless(setting.hosts > 0, setting.hosts)},
            {"gpu", setting.gpu != nullptr ? Json(setting.gpu->name) : Json()},
            {"software", text_json(software_of(*judgement.run))},
            {"inferred", setting.inferred},
            {"network", nullptr},
            {"algorithm", nullptr},
            {"bottleneck", nullptr},
            {"bytes", largest("bytes")},
            {"measured_busbw", largest("busbw")},
            {"expected_busbw", largest("expected_busbw")},
            {"peak_busbw", nullptr},
            {"latency",
             points.empty() ? Json() : point_json(judgement, explain::quickest(judgement.points))},
            {"wrong", judgement.has_wrong_values()},
            {"rows", judgement.table->rows.size()},
            {"suspects", suspects_json(judgement.suspects)},
            {"changes", suspects_json(judgement.changes)},
            {"results", points}};
  add_model(json, judgement);
  return json;
}

std::string describe(const Comparison::Range& range) {
  const auto amount = [](std::size_t bytes) { return format_amount(static_cast<double>(bytes)); };
  const double factor = std::max(range.most.slowdown, 1 / range.most.slowdown);
  if (range.from_bytes == range.to_bytes)
    return fmt::format("{} ({:.3g}x)", amount(range.from_bytes), factor);
  return fmt::format("{} to {} (up to {:.3g}x)", amount(range.from_bytes), amount(range.to_bytes),
                     factor);
}

std::string describe(const std::vector<Comparison::Range>& ranges) {
  constexpr std::size_t kMaxShown = 5;
  std::vector<std::string> texts;
  for (const auto& range : std::span{ranges}.last(std::min(ranges.size(), kMaxShown)))
    texts.push_back(describe(range));
  return fmt::format(
      "{}{}", fmt::join(texts, ", "),
      ranges.size() > kMaxShown
          ? fmt::format(", and {} below", counted(ranges.size() - kMaxShown, "range"))
          : "");
}

Json ranges_json(const std::vector<Comparison::Range>& ranges) {
  Json list = Json::array();
  for (const auto& [from, to, most] : ranges)
    list.push_back({{"from_bytes", from},
                    {"to_bytes", to},
                    {"slowdown", most.slowdown},
                    {"at_bytes", most.bytes}});
  return list;
}

svg::Series times_of(const Judgement& judgement) {
  svg::Series series{judgement.log->input};
  for (const explain::Point& point : judgement.points)
    series.points.push_back({static_cast<double>(point.bytes), point.best_seconds});
  return series;
}

Answer answer_bare(const std::vector<std::string>& inputs, const explain::NcclInfo& info,
                   const std::vector<std::string>& errors) {
  const std::vector<explain::Suspect> suspects = explain::proven_by(info);
  const std::string subject = inputs.size() == 1 ? inputs.front()
                                                 : fmt::format("{}, like {},", inputs.front(),
                                                               counted(inputs.size() - 1, "other"));
  std::string headline = fmt::format("{} has no table of results. ", subject);
  if (!errors.empty()) headline += "It reports an error. ";
  if (!suspects.empty())
    headline += fmt::format("NCCL's lines prove a fault: {}.", suspects.front().title);
  if (suspects.empty() && errors.empty() && info.lines > 0)
    headline += "NCCL's lines show no fault.";
  const auto seen =
      std::ranges::count_if(info.hosts, [](const auto& host) { return !host.second.gpus.empty(); });
  const auto direct = std::ranges::count_if(
      info.hosts, [](const auto& host) { return !host.second.direct_line.empty(); });
  std::vector<html::Fact> facts{
      {"Placement",
       info.ranks == 0
           ? ""
           : fmt::format("{} on {}", counted(info.ranks, "rank"),
                         counted(info.host_count > 0 ? info.host_count : seen, "host"))},
      {"Software", info.software},
      {"Network", info.network.empty()
                      ? ""
                      : fmt::format("{} {}{}", info.network, info.provider,
                                    direct > 0 ? fmt::format(" with GPUDirect RDMA on {}",
                                                             counted(direct, "host"))
                                               : "")}};
  for (const std::string& error : errors) facts.push_back({"Error", error});
  if (errors.empty())
    facts.push_back({"Next", "For a verdict, add the output of all_reduce_perf -b 8 -e 8G -f 2."});
  if (!errors.empty() && info.lines == 0)
    facts.push_back(
        {"Next", "Run it with NCCL_DEBUG=INFO, whose first WARN line gives the cause."});

  std::string text = verdict_lines(Verdict::unknown, headline);
  for (const auto& [label, value] : facts) text += labelled(label, value);
  return {Verdict::unknown,
          text + (suspects.empty() ? "" : "\n") + suspects_text(suspects, suspects.size()),
          {{"inputs", inputs},
           {"verdict", "unknown"},
           {"summary", trimmed(headline)},
           {"ranks", null_unless(info.ranks > 0, info.ranks)},
           {"software", text_json(info.software)},
           {"network", text_json(info.network)},
           {"errors", errors},
           {"suspects", suspects_json(suspects)}},
          [=](html::Page& page) {
            page.section(inputs.front(), tone_of(Verdict::unknown), "no table");
            page.paragraph(headline);
            page.facts(facts);
            draw_suspects(page, suspects);
          }};
}

}  // namespace

Answer answer_table(const Judgement& judgement, explain::Expectations& expectations) {
  const TableStory story(judgement);
  std::string text = verdict_lines(judgement.verdict, story.headline) + "\n";
  for (const auto& [label, part] : story.parts) text += labelled(label, part);
  std::vector<explain::Suspect> all = judgement.suspects;
  all.insert(all.end(), judgement.changes.begin(), judgement.changes.end());
  if (all.empty() || judgement.verdict == Verdict::unknown)
    text += labelled("Change", story.advice);
  if (!all.empty()) {
    const bool is_sure = judgement.suspects.empty() || judgement.suspects.back().is_proven;
    text += (is_sure ? "\nWhat to change:\n" : "\nSuspects, the likeliest first:\n") +
            suspects_text(all, 1);
  }
  return {judgement.verdict, text, table_json(judgement, story),
          [&](html::Page& page) { draw_table(page, judgement, expectations); }};
}

Answer answer_comparison(const Comparison& comparison) {
  const Judgement& before = *comparison.before;
  const Judgement& after = *comparison.after;
  const std::string title = TableStory(after).title;
  std::string headline =
      comparison.regressed.empty()
          ? fmt::format("{} regressed at none of {}.", title,
                        counted(comparison.sizes.size(), "size"))
          : fmt::format("{} regressed at {}.", title, describe(comparison.regressed));
  if (!comparison.improved.empty())
    headline += fmt::format(" It is faster at {}.", describe(comparison.improved));
  const std::string earlier = software_of(*before.run);
  const std::string later = software_of(*after.run);
  if (earlier != later && !earlier.empty() && !later.empty())
    headline += fmt::format(" {} became {}.", earlier, later);
  Json sizes = Json::array();
  for (const auto& [bytes, slowdown] : comparison.sizes)
    sizes.push_back({{"bytes", bytes}, {"slowdown", slowdown}});
  return {comparison.verdict(),
          verdict_lines(comparison.verdict(), headline),
          {{"before", before.log->input},
           {"after", after.log->input},
           {"collective", after.setting.name},
           {"verdict", verdict_name(comparison.verdict())},
           {"summary", headline},
           {"regressed", ranges_json(comparison.regressed)},
           {"improved", ranges_json(comparison.improved)},
           {"sizes", sizes}},
          [&, headline, title](html::Page& page) {
            page.section(title + ", before and after", tone_of(comparison.verdict()));
            page.paragraph(headline);
            page.add(svg::draw_charts(
                {{"Time", svg::Unit::seconds, true, {times_of(before), times_of(after)}}}));
          }};
}

std::vector<Answer> answer_bare_logs(const std::vector<explain::Log>& logs) {
  struct Group {
    std::vector<std::string> inputs;
    explain::NcclInfo info;
    std::vector<std::string> errors;
  };
  std::vector<Group> groups;
  std::map<std::string, std::size_t> by_gist;
  for (const explain::Log& log : logs) {
    explain::NcclInfo info;
    for (const explain::Run& run : log.runs) info.merge(run.info);
    for (const explain::Run& run : log.runs)
      info.software = run.software.empty() ? info.software : run.software;
    std::string gist =
        fmt::format("{} {} {} {}", info.ranks, info.network, info.provider, log.errors.empty());
    for (const explain::Suspect& suspect : explain::proven_by(info))
      gist += explain::cause_info(suspect.cause).name;
    const auto [entry, is_new] = by_gist.try_emplace(gist, groups.size());
    if (is_new) groups.push_back({{}, {}, log.errors});
    groups[entry->second].inputs.push_back(log.input);
    groups[entry->second].info.merge(info);
  }
  std::vector<Answer> answers;
  answers.reserve(groups.size());
  for (const Group& group : groups)
    answers.push_back(answer_bare(group.inputs, group.info, group.errors));
  return answers;
}

}  // namespace ringway::report

#include "report/pair_report.hpp"

#include <algorithm>
#include <map>
#include <memory>

#include <fmt/format.h>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "explain/pairs/diagnosis.hpp"
#include "report/pair_page.hpp"
#include "report/text/prose.hpp"
#include "report/text/table.hpp"

namespace ringway::report {
namespace {

using explain::NodePair;
using explain::PairDiagnosis;
using explain::PairFinding;
using explain::Suspect;
using explain::Verdict;
using Kind = PairFinding::Kind;
using State = NodePair::State;
using Ends = std::pair<std::string, std::string>;

constexpr std::size_t kMaxLines = 24;
constexpr std::size_t kMaxTestRows = 6;
constexpr std::size_t kMaxListLength = 80;
constexpr std::size_t kMaxPairsNamed = 3;
constexpr std::size_t kMaxGroupsNamed = 4;
constexpr std::size_t kMaxDrawnNodes = 12;  // Of tests, of their suspects and of their slow pairs.

/// One table's diagnosis in words.
class PairReport {
 public:
  explicit PairReport(const explain::PairTable& table)
      : it_(explain::diagnose(table)),
        slow_(it_.pairs_that_are(State::slow)),
        failed_(it_.pairs_that_are(State::failed)) {
    std::ranges::stable_sort(slow_, {}, [&](int pair) { return it_.share(it_.pairs[pair]); });
  }

  [[nodiscard]] Verdict verdict() const { return it_.verdict; }

  /// Tests that point at a node or a switch say more than those with scattered slow pairs.
  [[nodiscard]] auto gravity() const {
    const bool has_culprit = !it_.findings.empty() && it_.findings.front().kind != Kind::paths;
    return std::tuple{it_.verdict, has_culprit, slow_.size()};
  }

  void count_slow_pairs(std::map<Ends, int>& tests) const {
    for (const int pair : slow_) ++tests[key_of(pair)];
  }

  /// `tests` says in how many each pair is slow.
  void name_suspects(const std::map<Ends, int>& tests) {
    for (const PairFinding& finding : it_.findings) suspects_.push_back(suspect_of(finding, tests));
  }

  [[nodiscard]] std::string title() const {
    return it_.table->test.empty() ? printable(it_.table->input, 255) : it_.table->test;
  }

  [[nodiscard]] std::string headline() const {
    const std::string test = it_.table->test.empty() ? "" : fmt::format(" in {}", it_.table->test);
    if (it_.verdict == Verdict::slow) {
      return fmt::format("{} of {} node pairs {} slow{}. {}", slow_.size(), it_.pairs.size(),
                         slow_.size() == 1 ? "is" : "are", test, conclusion());
    }
    if (!failed_.empty()) {
      return fmt::format("{} of {} node pairs gave no result{}. {}", failed_.size(),
                         it_.pairs.size(), test,
                         it_.findings.empty() ? "No other pair is slow." : conclusion());
    }
    if (it_.verdict == Verdict::unknown)
      return fmt::format(
          "One pair of nodes{} has nothing to be compared with. Run each with a third node.", test);
    return fmt::format(
        "All {} node pairs are about as fast as each other{}. To tell whether that is "
        "fast enough, explain one pair's log.",
        it_.pairs.size(), test);
  }

  /// With as many suspects in full as fit in `lines`.
  [[nodiscard]] std::string text(std::size_t lines) const {
    std::string head = verdict_lines(it_.verdict, headline()) + labelled("Pairs", census()) +
                       labelled("No result", failures());
    if (suspects_.empty()) return head;
    std::string whole;
    for (std::size_t in_full = std::min<std::size_t>(3, suspects_.size()); in_full > 0; --in_full) {
      const std::size_t listed = std::min(suspects_.size(), in_full + 2);
      whole = head + "\n" +
              suspects_text({suspects_.begin(), suspects_.begin() + static_cast<long>(listed)},
                            in_full);
      if (listed < suspects_.size())
        whole += fmt::format("--json has {} more.\n", suspects_.size() - listed);
      if (std::cmp_less_equal(std::ranges::count(whole, '\n'), lines)) break;
    }
    return whole;
  }

  [[nodiscard]] std::vector<std::string> row() const {
    return {shortened(title(), 30),
            verdict_name(it_.verdict),
            amount(it_.usual),
            fmt::to_string(it_.pairs.size()),
            fmt::to_string(slow_.size()),
            fmt::to_string(failed_.size()),
            shortened(culprits(), 24)};
  }

  void draw(html::Page& page) const {
    page.section(fmt::format("Node pairs: {}", title()), tone_of(it_.verdict),
                 fmt::format("{} of {} slow", slow_.size(), it_.pairs.size()));
    page.paragraph(headline());
    page.facts({{"Pairs", census()}, {"No result", failures()}});
    draw_suspects(
        page, {suspects_.begin(),
               suspects_.begin() + static_cast<long>(std::min(suspects_.size(), kMaxDrawnNodes))});
    draw_pair_matrix(page, it_);
    if (slow_.empty()) return;
    Rows rows{{"slowest pairs", "result", "speed"}};
    for (const int pair : std::span{slow_}.first(std::min(slow_.size(), kMaxDrawnNodes)))
      rows.push_back({some_pairs({pair}), amount(it_.pairs[pair].value),
                      fmt::format("{:.0f}%", 100 * it_.share(it_.pairs[pair]))});
    page.table(rows, "<>>");
  }

  [[nodiscard]] Json json() const {
    Json suspects = suspects_json(suspects_);
    std::vector<int> culprits;
    for (std::size_t index = 0; const PairFinding& finding : it_.findings) {
      Json& suspect = suspects[index++];
      suspect["nodes"] = names(finding.nodes);
      suspect["next_pair"] =
          finding.next ? Json(names({finding.next->first, finding.next->second})) : Json();
      for (const auto& group : finding.groups) suspect["groups"].push_back(names(group));
      if (finding.kind == Kind::node || finding.kind == Kind::failing_node)
        culprits.push_back(finding.nodes.front());
    }
    Json slow = Json::array();
    for (const int pair : slow_)
      slow.push_back({{"nodes", ends_of(pair)}, {"value", it_.pairs[pair].value}});
    Json failed = Json::array();
    for (const int pair : failed_) failed.push_back(ends_of(pair));
    const explain::PairTable& table = *it_.table;
    return {{"input", table.input},
            {"test", table.test},
            {"verdict", verdict_name(it_.verdict)},
            {"measure", table.is_time ? "time" : "bandwidth"},
            {"column", table.measure},
            {"unit", table.unit},
            {"usual", it_.usual},
            {"nodes", it_.nodes.size()},
            {"pairs", it_.pairs.size()},
            {"slow_pairs", slow},
            {"failed_pairs", failed},
            {"suspect_nodes", names(culprits)},
            {"suspects", suspects}};
  }

 private:
  [[nodiscard]] const std::string& name(int node) const { return it_.nodes[node].name; }

  [[nodiscard]] std::vector<std::string> names(const std::vector<int>& nodes) const {
    std::vector<std::string> all;
    all.reserve(nodes.size());
    for (const int node : nodes) all.push_back(name(node));
    return all;
  }

  [[nodiscard]] std::string folded(std::vector<int> nodes) const {
    std::ranges::sort(nodes);
    return shortened(fold_names(names(nodes)), kMaxListLength);
  }

  [[nodiscard]] std::vector<std::string> ends_of(int pair) const {
    return names({it_.pairs[pair].left, it_.pairs[pair].right});
  }

  [[nodiscard]] Ends key_of(int pair) const {
    return {lower_case(name(it_.pairs[pair].left)), lower_case(name(it_.pairs[pair].right))};
  }

  [[nodiscard]] std::string amount(double value) const {
    const std::string number =
        value >= 1e4 ? fmt::format("{:.0f}", value) : fmt::format("{:.4g}", value);
    return std::string(trimmed(number + " " + it_.table->unit));
  }

  [[nodiscard]] std::string some_pairs(const std::vector<int>& pairs) const {
    std::vector<std::string> named;
    for (const int pair : std::span{pairs}.first(std::min(pairs.size(), kMaxPairsNamed)))
      named.push_back(fmt::to_string(fmt::join(ends_of(pair), " + ")));
    const std::size_t more = pairs.size() - named.size();
    return fmt::format("{}{}", fmt::join(named, ", "),
                       more > 0 ? fmt::format(" and {} more", more) : "");
  }

  [[nodiscard]] std::string failures() const {
    return failed_.empty() ? "" : some_pairs(failed_) + ".";
  }

  [[nodiscard]] std::string census() const {
    std::string text = fmt::format("{} of {}", it_.pairs.size(), counted(it_.nodes.size(), "node"));
    if (!it_.table->measure.empty()) text += fmt::format(", by {}", it_.table->measure);
    if (it_.usual > 0)
      text += fmt::format("; the usual one {} {}", it_.table->is_time ? "takes" : "reaches",
                          amount(it_.usual));
    if (!slow_.empty())
      text += fmt::format(", and the slowest, {}, {}", some_pairs({slow_.front()}),
                          amount(it_.pairs[slow_.front()].value));
    return text + ".";
  }

  [[nodiscard]] std::vector<int> nodes_of(Kind kind) const {
    std::vector<int> nodes;
    for (const PairFinding& finding : it_.findings) {
      if (finding.kind == kind)
        nodes.insert(nodes.end(), finding.nodes.begin(), finding.nodes.end());
    }
    return nodes;
  }

  [[nodiscard]] std::string culprits() const {
    if (it_.findings.empty()) return "";
    const Kind kind = it_.findings.front().kind;
    if (kind == Kind::groups) return "between groups";
    return kind == Kind::paths ? "paths" : folded(nodes_of(kind));
  }

  [[nodiscard]] std::string conclusion() const {
    std::string text;
    if (it_.findings.front().kind == Kind::groups)
      text = "The links between groups of nodes are slow, as between switches. ";
    if (const auto nodes = nodes_of(Kind::node); !nodes.empty())
      text += fmt::format("Suspect {}. ", folded(nodes));
    if (const auto nodes = nodes_of(Kind::failing_node); !nodes.empty())
      text += fmt::format("Every run with {} failed. ", folded(nodes));
    if (const std::size_t open = nodes_of(Kind::either).size() / 2; open > 0)
      text +=
          fmt::format("{} {} ambiguous. ", counted(open, "slow pair"), open == 1 ? "is" : "are");
    return text.empty() ? "No one node explains that." : text;
  }

  [[nodiscard]] const NodePair& middle_of(std::vector<int> pairs) const {
    const auto middle = pairs.begin() + (std::ssize(pairs) / 2);
    std::ranges::nth_element(pairs, middle, {},
                             [&](int pair) { return it_.share(it_.pairs[pair]); });
    return it_.pairs[*middle];
  }

  [[nodiscard]] std::string run_next(const PairFinding& finding) const {
    return fmt::format("Run {} + {}", name(finding.next.value().first),
                       name(finding.next.value().second));
  }

  [[nodiscard]] Suspect suspect_of(const PairFinding& finding,
                                   const std::map<Ends, int>& tests) const {
    const NodePair& middle = middle_of(finding.pairs);
    const std::string against =
        fmt::format("{} against {}", amount(middle.value), amount(it_.usual));
    Suspect suspect;
    switch (finding.kind) {
      case Kind::groups:
        suspect = of_groups(finding, against);
        break;
      case Kind::node:
        suspect = of_node(finding, against);
        break;
      case Kind::either:
        suspect = of_either(finding, against);
        break;
      case Kind::paths:
        suspect = of_paths(finding, against, tests);
        break;
      case Kind::failing_node:
        return of_failing_node(finding);
    }
    if (!suspect.change.empty()) suspect.gain = 1 / it_.share(middle);
    return suspect;
  }

  [[nodiscard]] Suspect of_groups(const PairFinding& finding, const std::string& against) const {
    std::vector<std::string> groups;
    for (const auto& group :
         std::span{finding.groups}.first(std::min(finding.groups.size(), kMaxGroupsNamed)))
      groups.push_back(folded(group));
    if (groups.size() < finding.groups.size())
      groups.push_back(fmt::format("{} more", finding.groups.size() - groups.size()));
    return {
        .cause = explain::Cause::between_groups,
        .title = fmt::format("The links between {}", fmt::join(groups, " and ")),
        .evidence = fmt::format("Pairs inside a group are fast, and {} across are slow, at {}.",
                                finding.pairs.size(), against),
        .confirm = fmt::format(
            "{}`ibnetdiscover` or `scontrol show topology` should show a switch for each group.",
            finding.next ? run_next(finding) + ", which should be slow too. " : ""),
        .change = "Repair or add uplinks, or keep each job in one group."};
  }

  [[nodiscard]] Suspect of_node(const PairFinding& finding, const std::string& against) const {
    const int node = finding.nodes.front();
    const explain::PairNode& own = it_.nodes[node];
    std::vector<int> partners;
    partners.reserve(finding.pairs.size());
    for (const int pair : finding.pairs)
      partners.push_back(it_.pairs[pair].left + it_.pairs[pair].right - node);
    std::string evidence =
        fmt::format("It is slow with {}, at {}, and fast with {}.", folded(partners), against,
                    own.fast == 0 ? "none" : counted(own.fast, "other"));
    if (!finding.doubted.empty()) {
      evidence += fmt::format(" Nothing clears {} either.", folded(finding.doubted));
    } else if (partners.size() == 1) {
      evidence += " Its partner is fast with others, but one pair may also be a slow path.";
    }
    return {
        .cause = explain::Cause::slow_node,
        .title = fmt::format("{} is in {}", own.name, counted(own.slow, "slow pair")),
        .evidence = evidence,
        .confirm = finding.next
                       ? fmt::format("{}: slow again means {}.", run_next(finding), own.name)
                       : fmt::format(
                             "Compare `ibstat` and `nvidia-smi topo -m` on {} with another node's.",
                             own.name),
        .change = "Repair it, or leave it out of jobs."};
  }

  [[nodiscard]] Suspect of_failing_node(const PairFinding& finding) const {
    const std::string& own = name(finding.nodes.front());
    return {.cause = explain::Cause::failing_node,
            .title = fmt::format("{} gave no result", own),
            .evidence = fmt::format("All its {} pairs failed.", finding.pairs.size()),
            .confirm = fmt::format("Run the test on {} alone, with NCCL_DEBUG=WARN.", own)};
  }

  [[nodiscard]] Suspect of_either(const PairFinding& finding, const std::string& against) const {
    const std::vector<std::string> ends = names(finding.nodes);
    return {.cause = explain::Cause::ambiguous,
            .title = fmt::format("{} or {}, or the path between them", ends[0], ends[1]),
            .evidence = fmt::format(
                "The pair is slow, at {}, and neither node has a fast pair to clear it.", against),
            .confirm = fmt::format(
                "{}: slow means {}, and fast means {} or the path.",
                finding.next ? run_next(finding) : fmt::format("Run {} with a sound node", ends[0]),
                ends[0], ends[1])};
  }

  [[nodiscard]] Suspect of_paths(const PairFinding& finding, const std::string& against,
                                 const std::map<Ends, int>& tests) const {
    std::string evidence =
        fmt::format("{} {} slow, at {}, though each of the nodes is fast with others.",
                    some_pairs(finding.pairs), finding.pairs.size() == 1 ? "is" : "are", against);
    if (!finding.nodes.empty()) {
      const explain::PairNode& most = it_.nodes[finding.nodes.front()];
      evidence += fmt::format(" Most often in them is {}, with {} slow pairs.",
                              folded(finding.nodes), most.slow);
    }
    const auto again =
        std::ranges::count_if(finding.pairs, [&](int pair) { return tests.at(key_of(pair)) > 1; });
    if (again > 0)
      evidence += fmt::format(" Another test also finds {} of these pairs slow.", again);
    return {
        .cause = explain::Cause::slow_paths,
        .title = fmt::format("{} through the fabric", finding.pairs.size() == 1
                                                          ? "One path"
                                                          : counted(finding.pairs.size(), "path")),
        .evidence = evidence,
        .confirm = fmt::format(
            "{} again, alone: slow again means its route, and fast means other traffic.",
            run_next(finding)),
        .change =
            "Look for a link that the routes share (`ibtracert`), or turn on adaptive routing."};
  }

  PairDiagnosis it_;
  std::vector<int> slow_;  // The slowest first.
  std::vector<int> failed_;
  std::vector<Suspect> suspects_;  // By finding.
};

using Reports = std::vector<std::shared_ptr<PairReport>>;

std::string overview(const Reports& reports) {
  if (reports.size() < 2) return "";
  Rows rows{{"test", "verdict", "usual", "pairs", "slow", "failed", "suspect"}};
  for (const auto& report : std::span{reports}.first(std::min(reports.size(), kMaxTestRows)))
    rows.push_back(report->row());
  const std::size_t more = reports.size() + 1 - rows.size();
  return fmt::format("\n{}{}", columns(rows, "<<>>>><"),
                     more > 0 ? fmt::format("--json has {}.\n", counted(more, "more test")) : "");
}

}  // namespace

std::vector<Answer> answer_pairs(const std::vector<explain::PairTable>& tables) {
  Reports reports;
  std::map<Ends, int> tests;
  for (const explain::PairTable& table : tables)
    reports.emplace_back(std::make_shared<PairReport>(table))->count_slow_pairs(tests);
  std::ranges::stable_sort(reports, std::greater{}, &PairReport::gravity);

  std::vector<Answer> answers;
  for (const auto& report : reports) {
    report->name_suspects(tests);
    answers.push_back(
        {report->verdict(), "", report->json(), [report, index = answers.size()](html::Page& page) {
           if (index < kMaxDrawnNodes) report->draw(page);
           if (index == kMaxDrawnNodes) page.paragraph("--json has the other tests.");
         }});
  }
  if (!answers.empty()) {
    const std::string rest = overview(reports);
    answers.front().text = reports.front()->text(kMaxLines - std::ranges::count(rest, '\n')) + rest;
  }
  return answers;
}

}  // namespace ringway::report

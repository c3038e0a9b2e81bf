#include "report/pair_page.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/text.hpp"

namespace ringway::report {
namespace {

using html::markup;

constexpr std::size_t kMaxNodes = 48;
constexpr std::size_t kMaxLabelLength = 20;
constexpr int kCell = 18;
constexpr int kLetter = 7;

std::vector<int> shown_nodes(const explain::PairDiagnosis& diagnosis) {
  std::vector<int> nodes(diagnosis.nodes.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  std::vector<int> group_of(nodes.size());
  std::vector<int> place_in_group(nodes.size());
  for (const explain::PairFinding& finding : diagnosis.findings) {
    for (int group = 0; const std::vector<int>& members : finding.groups) {
      ++group;
      for (int place = 0; const int node : members) {
        group_of[node] = group;
        place_in_group[node] = place++ / 4;  // A few of each group show its pattern.
      }
    }
  }
  std::ranges::stable_sort(nodes, {}, [&](int node) {
    return std::pair{place_in_group[node],
                     -diagnosis.nodes[node].slow - diagnosis.nodes[node].failed};
  });
  nodes.resize(std::min(nodes.size(), kMaxNodes));
  std::ranges::sort(nodes, {}, [&](int node) { return std::pair{group_of[node], node}; });
  return nodes;
}

}  // namespace

void draw_pair_matrix(html::Page& page, const explain::PairDiagnosis& diagnosis) {
  const std::vector<int> nodes = shown_nodes(diagnosis);
  std::size_t longest = 0;
  for (const int node : nodes)
    longest = std::max(longest, std::min(diagnosis.nodes[node].name.size(), kMaxLabelLength + 3));
  const int margin = (kLetter * static_cast<int>(longest)) + kCell;

  html::Markup shapes;
  std::vector<int> places(diagnosis.nodes.size(), -1);
  int end = margin;
  for (const int node : nodes) {
    places[node] = end;
    shapes += markup(
        R"svg(<text x="{0}" y="{1}" text-anchor="end">{3}</text><text x="-{0}" y="{2}" transform="rotate(-90)">{3}</text>)svg",
        margin - 4, end + 12, end + 12, shortened(diagnosis.nodes[node].name, kMaxLabelLength));
    end += kCell;
  }
  for (const explain::NodePair& pair : diagnosis.pairs) {
    const int row = places[pair.left];
    const int column = places[pair.right];
    if (row < 0 || column < 0) continue;
    const auto state = static_cast<std::size_t>(pair.state);
    const std::string value =
        pair.value > 0 ? fmt::format("{:.4g} {}", pair.value, diagnosis.table->unit) : "no result";
    shapes += markup(
        R"svg(<path d="M{0} {1}h{2}v{2}h-{2}zM{1} {0}h{2}v{2}h-{2}z" fill="var(--{3})"><title>{4} + {5}: {6}</title></path>)svg",
        row, column, kCell - 2, std::array{"load1", "bad", "text"}.at(state),
        diagnosis.nodes[pair.left].name, diagnosis.nodes[pair.right].name, value);
  }
  const std::string part =
      nodes.size() < diagnosis.nodes.size()
          ? fmt::format(" These are {} of the {} nodes.", nodes.size(), diagnosis.nodes.size())
          : "";
  page.add(markup(
      R"(<figure class="scrolls"><svg role="img" aria-label="Pairs of nodes" width="{0}" height="{0}" font-size="12" fill="currentColor">{1}</svg>)"
      R"(<figcaption class="aside">Blue pairs are fast and orange ones slow; those in the text's colour gave no result, and gaps were not run.{2}</figcaption></figure>)",
      end, shapes, part));
}

}  // namespace ringway::report

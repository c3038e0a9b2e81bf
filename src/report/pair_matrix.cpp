#include "report/pair_matrix.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/text.hpp"

namespace ringway::report {
namespace {

constexpr std::size_t kMaxMatrixNodes = 48;
constexpr std::size_t kMaxMatrixLabelLength = 20;
/// Nodes are taken from each group this many at a time, so that every group shows its pattern.
constexpr int kNodesPerGroupBatch = 4;
/// These are the colours of the style sheet for a fast, a slow and a failed pair.
constexpr std::array kPairColours{"load1", "bad", "text"};

// These sizes are in pixels, for a font of 12 pixels.
constexpr int kSquarePitch = 18;
constexpr int kSquareSide = 16;
constexpr int kLabelLetterWidth = 7;
constexpr int kLabelGap = 4;
constexpr int kLabelBaseline = 12;

/// Returns the nodes to show, in the order of their rows.
std::vector<int> matrix_nodes(const explain::pairs::Diagnosis& diagnosis) {
  const std::vector<explain::pairs::TestedNode>& all = diagnosis.graph.nodes;
  std::vector<int> group_of(all.size());
  std::vector<int> batch_of(all.size());
  for (const explain::pairs::Pattern& pattern : diagnosis.patterns) {
    for (int group = 0; const std::vector<int>& members : pattern.groups) {
      ++group;
      for (int position = 0; const int node : members) {
        group_of[node] = group;
        batch_of[node] = position++ / kNodesPerGroupBatch;
      }
    }
  }
  std::vector<int> nodes(all.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  std::ranges::stable_sort(nodes, {}, [&](int node) {
    return std::pair{batch_of[node], -all[node].slow - all[node].failed};
  });
  nodes.resize(std::min(nodes.size(), kMaxMatrixNodes));
  std::ranges::sort(nodes, {}, [&](int node) { return std::pair{group_of[node], node}; });
  return nodes;
}

}  // namespace

html::Markup draw_pair_matrix(const explain::pairs::Diagnosis& diagnosis) {
  const explain::pairs::PairGraph& graph = diagnosis.graph;
  const std::vector<int> nodes = matrix_nodes(diagnosis);
  const auto label = [&](int node) {
    return shortened(graph.nodes[node].name, kMaxMatrixLabelLength);
  };
  std::size_t longest_label = 0;
  for (const int node : nodes) longest_label = std::max(longest_label, label(node).size());
  const int margin = (kLabelLetterWidth * static_cast<int>(longest_label)) + kSquarePitch;

  html::Markup shapes;
  std::vector<int> offset_of(graph.nodes.size(), -1);
  int size = margin;
  for (const int node : nodes) {
    offset_of[node] = size;
    shapes += html::markup(R"svg(<text x="{0}" y="{1}" text-anchor="end">{2}</text>)svg"
                           R"svg(<text x="-{0}" y="{1}" transform="rotate(-90)">{2}</text>)svg",
                           margin - kLabelGap, size + kLabelBaseline, label(node));
    size += kSquarePitch;
  }
  for (int index = 0; index < std::ssize(graph.pairs); ++index) {
    const explain::pairs::NodePair& pair = graph.pairs[index];
    const int row = offset_of[pair.left];
    const int column = offset_of[pair.right];
    if (row < 0 || column < 0) continue;
    // One path draws the pair on both sides of the diagonal.
    shapes += html::markup(
        R"svg(<path d="M{0} {1}h{2}v{2}h-{2}zM{1} {0}h{2}v{2}h-{2}z" fill="var(--{3})">)svg"
        R"svg(<title>{4}: {5}</title></path>)svg",
        row, column, kSquareSide, kPairColours.at(static_cast<std::size_t>(pair.state)),
        diagnosis.pair_name(index),
        pair.value > 0 ? diagnosis.format_value(pair.value) : "no result");
  }
  const std::string omitted =
      nodes.size() < graph.nodes.size()
          ? fmt::format(" The matrix shows {} of the {} nodes.", nodes.size(), graph.nodes.size())
          : "";
  return html::markup(
      R"(<figure class="scrolls"><svg role="img" aria-label="Pairs of nodes" width="{0}" )"
      R"(height="{0}" font-size="12" fill="currentColor">{1}</svg><figcaption class="aside">)"
      "Blue pairs are fast, and orange pairs are slow. Pairs in the colour of the text gave no "
      "result. Empty squares were not tested.{2}</figcaption></figure>",
      size, shapes, omitted);
}

}  // namespace ringway::report

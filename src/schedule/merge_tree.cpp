#include "schedule/merge_tree.hpp"

#include <ranges>

#include "schedule/reduction_order.hpp"

namespace ringway::schedule {
namespace {

/// The first rank of a range merges that range, which stops before `end`.
struct MergeNode {
  int parent = kNobody;
  int end = 0;
  std::vector<int> children{};  ///< The farthest child comes first.
};

MergeNode find_node(int rank, int ranks) {
  MergeNode node{.end = ranks};
  for (int first = 0, end = ranks; end - first > 1;) {
    const int middle = first + static_cast<int>(left_operands(end - first));
    if (rank == first) node.children.push_back(middle);
    if (rank == middle) node = {.parent = first, .end = end};
    (rank < middle ? end : first) = middle;
  }
  return node;
}

std::vector<Step> steps_of(int rank, int ranks) {
  const MergeNode node = find_node(rank, ranks);
  std::vector<Step> steps;
  for (const int child : node.children | std::views::reverse) {
    const bool is_leaf = end_of_subtree(child, ranks) == child + 1;
    steps.push_back({.sources = {steps.empty() ? kInput : kScratch,
                                 message(child, is_leaf ? Form::original : Form::partial)},
                     .targets = {kScratch}});
  }
  const Form sent = steps.empty() ? Form::original : Form::partial;
  if (steps.empty()) steps.push_back({.sources = {kInput}});
  steps.back().targets = {rank == 0 ? kOutput : message(node.parent, sent)};
  return steps;
}

}  // namespace

Schedule merge_tree(int ranks) {
  return {.collective = Collective::reduce,
          .ranks = ranks,
          .shape = {.footprint = 2},
          .steps = [ranks](int rank) { return steps_of(rank, ranks); }};
}

int end_of_subtree(int rank, int ranks) { return find_node(rank, ranks).end; }

}  // namespace ringway::schedule

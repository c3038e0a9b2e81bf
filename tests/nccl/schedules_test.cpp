// Runs the verifier on NCCL's rings and trees, on plain hosts and on hosts with GPUs.
#include "nccl/schedules.hpp"

#include <algorithm>

#include <gtest/gtest.h>

#include "channels/intra_host.hpp"
#include "fabric/readers.hpp"
#include "nccl/model.hpp"
#include "plan/job.hpp"
#include "schedule/verifier.hpp"

namespace ringway {
namespace {

void expect_correct(std::string_view hosts, std::initializer_list<int> counts, Algorithm algorithm,
                    plan::Job job = {}) {
  job.model = &nccl::model();
  const fabric::Cluster cluster =
      fabric::read_cluster(fmt::format("[fabric]\nshape='fat-tree'\nhosts_per_leaf=2\nleaves_per_"
                                       "pod=2\n[[hosts]]\nnames='h[1-33]'\n{}",
                                       hosts),
                           "test", {}, channels::load_intra_host);
  simulate::Network network(cluster, {});
  job.algorithm = algorithm;
  for (const int count : counts) {
    job.order = plan::host_order_of(cluster, cluster.hosts_in(fmt::format("h[1-{}]", count)));
    for (const simulate::Operation& operation : plan::operations_of(network, job)) {
      EXPECT_EQ(schedule::verify(operation.schedule).fault, "")
          << name_of(job.collective) << " by " << name_of(algorithm) << " on " << count << " hosts";
    }
  }
}

TEST(NcclSchedules, AreCorrectOnPlainHosts) {
  for (const Algorithm algorithm : {Algorithm::ring, kDoubleTree, kInSwitch}) {
    expect_correct("", {1, 2, 3, 4, 5, 6, 7, 8, 11, 12, 16, 33}, algorithm, {.channels = 2});
    expect_correct("ranks=3", {1, 2, 5}, algorithm, {.channels = 1});
  }
}

TEST(NcclSchedules, AreCorrectOnGpus) {
  for (const Algorithm algorithm : {Algorithm::ring, Algorithm::tree, kNvls, kInSwitch}) {
    expect_correct("topology='dgx-h100'", {1, 2, 3}, algorithm);
    expect_correct("topology='dgx-h100'", {1, 5}, algorithm, {.groups = 4});
  }
}

TEST(NcclSchedules, RingsAreCorrectForEveryCollective) {
  using enum Collective;
  for (const Collective collective : {reduce_scatter, all_gather, broadcast, reduce}) {
    expect_correct("topology='gh200-quad'", {1, 3}, Algorithm::ring, {.collective = collective});
  }
}

TEST(DoubleTree, NoMemberHasTwoChildrenInBoth) {
  for (int members = 2; members < 70; ++members) {
    const std::vector<int> first = nccl::double_tree_parents(members, false);
    const std::vector<int> second = nccl::double_tree_parents(members, true);
    for (int member = 0; member < members; ++member) {
      const auto [fewer, more] =
          std::minmax({std::ranges::count(first, member), std::ranges::count(second, member)});
      EXPECT_LE(more, 2);
      EXPECT_LE(fewer + more, members % 2 == 0 ? 2 : 3) << member << " of " << members;
    }
  }
}

}  // namespace
}  // namespace ringway

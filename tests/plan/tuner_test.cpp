// Tests planning as the library does it, without NCCL's model and without the topology inside
// hosts.
#include "plan/tuner.hpp"

#include <gmock/gmock.h>

#include "bootstrap/settings.hpp"
#include "fabric/readers.hpp"

namespace ringway {
namespace {

/// The hosts h0 and h1 are on one leaf, and h2 and h3 on another. All have GPUs.
std::shared_ptr<const fabric::Cluster> two_leaves(const std::string& traffic = "") {
  const std::string text =
      "[fabric]\nshape='leaf-spine'\nhosts_per_leaf=2\nuplinks=1\n"
      "[[hosts]]\nnames='h[0-3]'\ntopology='dgx-h100'\n";
  return std::make_shared<const fabric::Cluster>(fabric::read_cluster(text + traffic, "test"));
}

std::string background_all_reduce(std::string_view algorithm) {
  return fmt::format(
      "[[traffic]]\ncollective='allreduce'\nhosts='h1,h3'\nsize='16M'\nalgorithm='{}'\n",
      algorithm);
}

TEST(Tuner, PlansBesideABackgroundCollectiveOfAnyAlgorithm) {
  const auto placement = schedule::Placement::from_labels(std::vector{0, 1, 2, 3});
  for (const auto& [name, algorithm] : simulated_algorithm_names()) {
    SCOPED_TRACE(name);
    plan::Tuner tuner(two_leaves(background_all_reduce(name)), placement, {0, 2, 1, 3});
    const auto& choice = tuner.choose(Collective::all_reduce, 16 * kMiB,
                                      {.placement = &placement, .forced = Algorithm::ring}, kMiB);
    // The even ranks are on one leaf. A good ring changes leaves twice, and the given one four
    // times.
    const std::span<const int> ring = choice.order->order();
    ASSERT_THAT(ring, testing::UnorderedElementsAre(0, 1, 2, 3));
    int crossings = 0;
    for (std::size_t at = 0; at < ring.size(); ++at)
      crossings += (ring[at] + ring[(at + 1) % ring.size()]) % 2;
    EXPECT_EQ(crossings, 2);
  }
}

TEST(LibraryModel, SimulatesNcclsAlgorithmsInTheBackgroundAsATree) {
  const auto seconds_beside = [](const std::string& traffic) {
    const auto cluster = two_leaves(traffic);
    simulate::Network network(*cluster, {});
    const plan::Job job{.bytes = 16 * kMiB, .order = plan::host_order_of(*cluster, {0, 2})};
    return plan::run(network, job).outcome.seconds;
  };
  const double beside_tree = seconds_beside(background_all_reduce("tree"));
  EXPECT_GT(beside_tree, 1.5 * seconds_beside(""));
  for (const Algorithm algorithm : {kDoubleTree, kNvls, kInSwitch}) {
    EXPECT_EQ(seconds_beside(background_all_reduce(name_of(algorithm))), beside_tree);
  }
}

TEST(LibraryModel, RejectsNcclsAlgorithmsForTheJobItself) {
  const auto cluster = two_leaves();
  simulate::Network network(*cluster, {});
  for (const Algorithm algorithm : {kDoubleTree, kNvls, kInSwitch}) {
    const plan::Job job{.order = plan::host_order_of(*cluster, {0, 2}), .algorithm = algorithm};
    EXPECT_THROW(plan::run(network, job), Error);
  }
}

TEST(SimulationOnlyAlgorithms, AreNoOptionOfACommunicator) {
  for (const Algorithm algorithm : {kDoubleTree, kNvls, kInSwitch}) {
    EXPECT_THROW(bootstrap::Settings::from({.algorithm = algorithm}), Error);
    EXPECT_THROW(parse_name<Algorithm>("RINGWAY_ALGORITHM", name_of(algorithm)), Error);
  }
}

}  // namespace
}  // namespace ringway

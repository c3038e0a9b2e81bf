// Tests the GPU sketch against the host's, across ranks, and when device memory runs out. The tests
// in tests/sketch/sketch_test.cpp run on GPUs too.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/columns.hpp"
#include "support/gpu.hpp"

namespace ringway::test {
namespace {

using testing::ElementsAre;
using testing::ElementsAreArray;

class GpuSketch : public OnPlace {};

/// Whole weights leave no rounding, so the order of a sum cannot show.
Sketch host_sketch(std::mt19937_64& random, int bins) {
  Column column = random_column(random, random() % 30'000);
  for (double& weight : column.weights) weight = std::min(std::round(weight), 1000.0);
  Sketch sketch(1, {.bins = bins});
  sketch.add(column.table());
  return sketch;
}

TEST_P(GpuSketch, MergesOfTwoAndOfManyGiveTheHostsBytes) {
  const Gpu gpu;
  std::mt19937_64 random(1);
  for (const int parts : {2, 2, 2, 2, 2, 2, 3, 50, 50}) {
    const int bins = std::array{2, 7, 64}.at(random() % 3);
    Sketch on_host(1, {.bins = bins});
    Sketch on_gpu(1, {.bins = bins}, gpu.stream());
    for (int part = 0; part < parts; ++part) {
      const Sketch other = host_sketch(random, bins);
      on_host.merge(other);
      // The parts come in turn from the host and from another stream.
      on_gpu.merge(part % 2 == 0 ? other : Sketch::deserialize(other.serialize(), Stream{}));
    }
    ASSERT_TRUE(on_gpu.serialize() == on_host.serialize()) << parts << ' ' << bins;

    Sketch copy = on_gpu;
    copy.merge(copy);
    on_host.merge(on_gpu);
    ASSERT_TRUE(copy.serialize() == on_host.serialize());
  }
}

TEST_P(GpuSketch, PruningGivesTheHostsBytes) {
  const Gpu gpu;
  std::mt19937_64 random(2);
  for (int round = 0; round < 40; ++round) {
    Sketch on_host = Sketch::deserialize(host_sketch(random, 64).serialize());
    Sketch on_gpu = Sketch::deserialize(on_host.serialize(), gpu.stream());
    const std::size_t entries = 4 + (random() % 300);
    on_host.prune(entries);
    on_gpu.prune(entries);
    ASSERT_TRUE(on_gpu.serialize() == on_host.serialize()) << round;
  }
}

TEST_P(GpuSketch, ColumnsDoNotAffectEachOther) {
  constexpr std::size_t kRows = 3000;
  constexpr std::size_t kColumns = 11;
  const Gpu gpu;
  std::mt19937_64 random(3);
  const auto sketch_of = [&](const Table& table) {
    Sketch sketch(table.columns, {.bins = 4}, gpu.stream());
    gpu.with_copy(table, [&](const Table& copy) { sketch.add(copy); });
    return Sketch::deserialize(sketch.serialize(), gpu.stream());
  };
  Sketch all(kColumns, {.bins = 4}, gpu.stream());
  std::vector each(kColumns, Sketch(1, {.bins = 4}, gpu.stream()));
  for (int batch = 0; batch < 12; ++batch) {
    std::vector<double> values;
    for (std::size_t index = 0; index < kColumns; ++index) {
      Column column{random_column(random, kRows).values};
      if (index % 5 == 0) column.values.assign(kRows, index == 0 ? NAN : batch);
      values.insert(values.end(), column.values.begin(), column.values.end());
      each[index].merge(sketch_of(column.table()));
      if (batch == 9) each[index].prune(30);
    }
    all.merge(sketch_of(Table::column_major(values, kColumns)));
    if (batch == 9) all.prune(30);
  }
  const Cuts cuts = all.cuts();
  for (std::size_t index = 0; index < kColumns; ++index) {
    EXPECT_THAT(cuts.values(index), ElementsAreArray(each[index].cuts().values(0)));
    EXPECT_THAT(cuts.rank_high(index), ElementsAreArray(each[index].cuts().rank_high(0)));
  }
}

/// The summaries range from empty to larger than the window in which they are copied to the host.
TEST_P(GpuSketch, CutsAreThoseThatTheHostFindsInItsBytes) {
  constexpr std::size_t kRows = 40'000;
  const std::array<std::size_t, 9> distinct{0, 1, kRows, 0, 9000, 7000, 500, kRows, 0};
  std::vector<double> values;
  for (const std::size_t count : distinct) {
    for (std::size_t row = 0; row < kRows; ++row)
      values.push_back(count == 0 ? NAN : static_cast<double>(row % count));
  }
  const Gpu gpu;
  Sketch sketch(distinct.size(), {.bins = 4096}, gpu.stream());
  gpu.with_copy(Table::column_major(values, distinct.size()),
                [&](const Table& copy) { sketch.add(copy); });
  const Cuts cuts = sketch.cuts();
  const Cuts on_host = Sketch::deserialize(sketch.serialize()).cuts();
  for (std::size_t column = 0; column < distinct.size(); ++column) {
    EXPECT_THAT(cuts.values(column), ElementsAreArray(on_host.values(column)));
    EXPECT_THAT(cuts.rank_low(column), ElementsAreArray(on_host.rank_low(column)));
    EXPECT_THAT(cuts.rank_high(column), ElementsAreArray(on_host.rank_high(column)));
  }
}

/// The table is long enough to fill a real GPU's blocks, whose columns are then sorted one by one.
TEST_P(GpuSketch, LongWeightedColumnsHoldTheirBounds) {
  const Gpu gpu;
  std::mt19937_64 random(4);
  std::lognormal_distribution<double> lognormal;
  std::vector<double> values(1'200'000);
  std::vector<double> weights(values.size() / 2);
  for (auto* all : {&values, &weights})
    std::ranges::generate(*all, [&] { return lognormal(random); });
  Sketch sketch(2, {.bins = 16}, gpu.stream());
  gpu.with_copy(Table::column_major(values, 2, weights),
                [&](const Table& copy) { sketch.add(copy); });
  const Column second{{values.begin() + std::ssize(weights), values.end()}, weights};
  EXPECT_EQ(ExactRanks(second).fault_in(sketch.cuts(), 16, 1), "");
}

INSTANTIATE_TEST_SUITE_P(On, GpuSketch, gpu_places(), testing::PrintToStringParamName());

TEST(SketchOnAFullGpu, StaysAsItWas) {
  choose(Place::emulated);
  const Gpu gpu;
  Column column{std::vector<double>(9000)};
  std::iota(column.values.begin(), column.values.end(), 0);
  gpu.with_copy(column.table(), [&](const Table& table) {
    Sketch sketch(1, {.bins = 2}, gpu.stream());
    Table few = table;
    few.rows = 10;
    const std::vector<std::function<void()>> changes{
        [&] { sketch.add(few); }, [&] { sketch.add(table); }, [&] { sketch.merge(sketch); },
        [&] { sketch.prune(5); }};
    for (const auto& change : changes) {
      const Bytes before = sketch.serialize();
      int request = 0;
      for (Outcome outcome; request == 0 || outcome;) {
        ASSERT_TRUE(sketch.serialize() == before) << request;
        set_variable("RINGWAY_TEST_STARVE", std::to_string(++request));
        outcome = error_of(change);
        set_variable("RINGWAY_TEST_STARVE", "");
      }
      EXPECT_GT(request, 2);
      EXPECT_FALSE(sketch.serialize() == before);
    }
  });
}

class GpuQuantiles : public OnPlace {};

Cuts quantiles_of(Communicator& world, const Gpu& gpu, const Table& table, int bins) {
  Cuts cuts;
  gpu.with_copy(table, [&](const Table& copy) {
    cuts = quantiles(world, copy, {.bins = bins}, gpu.stream());
  });
  return cuts;
}

void check_bounds(Communicator& world, const Gpu& gpu) {
  std::mt19937_64 random(world.size());
  for (const auto& [bins, rows] : {std::pair{4, 50'000}, {16, 100'000}, {256, 100'000}, {256, 3}}) {
    const Column column = random_column(random, rows);
    // If there are several ranks, the first has no rows.
    const auto row_at = [&, all = rows](int rank) {
      return world.size() == 1 ? all * rank : all * std::max(rank - 1, 0) / (world.size() - 1);
    };
    const Cuts cuts =
        quantiles_of(world, gpu, column.rows(row_at(world.rank()), row_at(world.rank() + 1)), bins);
    EXPECT_EQ(ExactRanks(column).fault_in(cuts, bins), "");
    const ByteView own = std::as_bytes(cuts.values(0));
    const Bytes first = world.all_reduce_v(
        own, [](ByteView left, ByteView) { return Bytes(left.begin(), left.end()); });
    EXPECT_TRUE(std::ranges::equal(first, own));
  }
}

void check_wide_table(Communicator& world, const Gpu& gpu) {
  constexpr std::size_t kColumns = 300;
  std::vector<float> values;
  for (std::size_t column = 0; column < kColumns; ++column) {
    values.resize(values.size() + 9000, static_cast<float>(column * (world.rank() % 2)));
  }
  const Cuts cuts = quantiles_of(world, gpu, Table::column_major(values, kColumns), 256);
  ASSERT_EQ(cuts.columns(), kColumns);
  for (std::size_t column = 1; column < kColumns; ++column)
    EXPECT_THAT(cuts.values(column), ElementsAre(column));
}

TEST_P(GpuQuantiles, HoldTheirBoundsAndAreTheSameOnAllRanks) {
  for (const int ranks : {1, 2, 3, 4}) {
    run_on_gpus({.ranks = ranks}, [](Communicator& world, const Gpu& gpu) {
      const bool odd = world.rank() == world.size() - 1;
      EXPECT_THAT(
          error_of([&] { quantiles_of(world, gpu, Column{{1}, {odd ? -1.0 : 1.0}}.table(), 8); }),
          fails_with(ErrorCode::invalid_argument, odd ? "the weight -1" : "refused the table"));
      check_bounds(world, gpu);
      if (world.size() == 2) check_wide_table(world, gpu);
    });
  }
}

INSTANTIATE_TEST_SUITE_P(On, GpuQuantiles, gpu_places(), testing::PrintToStringParamName());

}  // namespace
}  // namespace ringway::test

// Sorts one column of a block of rows with SIMD, and turns it into a summary.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include <hwy/base.h>
#include <hwy/contrib/sort/vqsort.h>

#include "sketch/summary.hpp"

namespace ringway::sketch {

/// The summary is thinned for level 0. A sorter keeps its buffers from one call to the next.
class BlockSorter {
 public:
  /// `weights` is empty if each weight is 1. The result is valid until the next call.
  template <class Float>
  const Summary& summarise(std::span<const Float> values, std::span<const double> weights,
                           std::size_t bins);

 private:
  template <class Key>
  std::span<Key> buffer_of(std::size_t count);
  template <class Record>
  std::span<const Record> sorted(std::size_t count, const auto& record_at);
  template <class Float, class Record>
  void summarise_sorted(std::span<const Record> records, const auto& key_of, const auto& weight_of,
                        std::size_t bins);

  std::optional<hwy::Sorter> sorter_;
  std::tuple<std::vector<std::uint32_t>, std::vector<std::uint64_t>, std::vector<hwy::uint128_t>,
             std::vector<double>>
      buffers_;
  std::vector<std::uint32_t> starts_;
  bool has_fractions_ = false;
  Summary summary_;
};

}  // namespace ringway::sketch

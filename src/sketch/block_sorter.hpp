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

/// Makes the summary of one column of a block of rows, thinned for level 0. It keeps its memory for
/// the next.
class BlockSorter {
 public:
  /// `weights` is empty if each is 1. The result is valid until the next call.
  template <class Float>
  const Summary& summarise(std::span<const Float> values, std::span<const double> weights,
                           std::size_t bins);

 private:
  template <class Key>
  std::span<Key> room_for(std::size_t count);
  template <class Record>
  std::span<const Record> sorted(std::size_t count, const auto& record_at);
  template <class Float, class Record>
  void fold(std::span<const Record> records, const auto& key_of, const auto& weight_of,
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

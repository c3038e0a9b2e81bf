// Weighted quantiles of a table's columns, each with proven bounds on its rank.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include <ringway/communicator.hpp>
#include <ringway/export.h>
#include <ringway/merge.hpp>
#include <ringway/types.hpp>

namespace ringway {

/// Rows of float32 or float64 that a call reads; it does not own them. NaN is a missing value.
struct Table {
  const void* data = nullptr;
  DataType type = DataType::float32;
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::ptrdiff_t row_stride = 0;  ///< In bytes, as is the next. Any alignment works.
  std::ptrdiff_t column_stride = 0;
  /// A float32 or float64 for each row, finite and not negative. With none, each row weighs 1.
  ConstView weights{};

  RINGWAY_API static Table row_major(ConstView values, std::size_t columns, ConstView weights = {});
  RINGWAY_API static Table column_major(ConstView values, std::size_t columns,
                                        ConstView weights = {});
};

struct SketchOptions {
  std::size_t struct_size = sizeof(SketchOptions);  ///< Lets later versions add fields.
  int bins = 256;                                   ///< From 2 to 65,536.
  int threads = 1;  ///< They share out the columns, and do not change the result.
};

/// Where each column's bins begin: a bin holds the values from one cut up to, but not including,
/// the next. The spans are valid while a copy of this exists.
class Cuts {
 public:
  Cuts() = default;

  [[nodiscard]] RINGWAY_API std::size_t columns() const noexcept;
  /// At most `bins` - 1 increasing values of the data, without its minimum.
  [[nodiscard]] RINGWAY_API std::span<const double> values(std::size_t column) const;
  /// For each cut, bounds on the share of the column's weight that lies strictly below it. They are
  /// at most 1 / (8 x `bins`) apart, unless a sketch was pruned by hand.
  [[nodiscard]] RINGWAY_API std::span<const double> rank_low(std::size_t column) const;
  [[nodiscard]] RINGWAY_API std::span<const double> rank_high(std::size_t column) const;

 private:
  friend class Sketch;
  struct State;
  explicit Cuts(std::shared_ptr<const State> state) noexcept;
  std::shared_ptr<const State> state_;
};

/// A summary of any number of rows, in memory that grows with a power of their logarithm at most.
/// A call that is refused for its arguments leaves it as it was.
class Sketch {
 public:
  RINGWAY_API explicit Sketch(std::size_t columns, const SketchOptions& options = {});
  /// Reads what `serialize` wrote, in this or an earlier version, and refuses damaged bytes.
  RINGWAY_API static Sketch deserialize(ByteView bytes, int threads = 1);

  // The same on the current GPU, where the tables that it is given must lie, and their weights. It
  // works in `stream`, which must outlive it, and one thread at a time may use it.
  RINGWAY_API Sketch(std::size_t columns, const SketchOptions& options, Stream stream);
  RINGWAY_API static Sketch deserialize(ByteView bytes, Stream stream);

  RINGWAY_API Sketch(const Sketch& other);
  RINGWAY_API Sketch(Sketch&& other) noexcept;
  RINGWAY_API Sketch& operator=(Sketch other) noexcept;
  RINGWAY_API ~Sketch();

  [[nodiscard]] RINGWAY_API std::size_t columns() const noexcept;
  [[nodiscard]] RINGWAY_API int bins() const noexcept;

  /// How the same rows are cut into batches does not change the result.
  RINGWAY_API void add(const Table& batch);
  /// Adds the other's rows. Both must have the same columns and bins.
  RINGWAY_API void merge(const Sketch& other);
  /// Keeps at most `entries` values of each column, and no fewer than 4. The bounds stay true, but
  /// move apart by up to 1 / (`entries` - 3). A sketch needs this only to meet a size of your own.
  RINGWAY_API void prune(std::size_t entries);

  [[nodiscard]] RINGWAY_API Cuts cuts() const;
  /// Collective: the cuts of all ranks' rows together. Every rank gets the same.
  [[nodiscard]] RINGWAY_API Cuts cuts(Communicator& world) const;
  [[nodiscard]] RINGWAY_API Bytes serialize() const;

 private:
  friend struct SketchInternals;
  struct State;
  explicit Sketch(std::unique_ptr<State> state) noexcept;
  std::unique_ptr<State> state_;
};

/// Collective: the cuts of all ranks' tables together. A rank may have no rows. A table that is
/// refused, or ranks that disagree on the columns or the bins, make it throw on every rank, and
/// leave the communicator usable.
[[nodiscard]] RINGWAY_API Cuts quantiles(Communicator& world, const Table& table,
                                         const SketchOptions& options = {});
/// The same for tables in the memory of the ranks' GPUs.
[[nodiscard]] RINGWAY_API Cuts quantiles(Communicator& world, const Table& table,
                                         const SketchOptions& options, Stream stream);

/// What a `Coordinator` needs for its parties' quantiles. They get cuts, and never a summary.
[[nodiscard]] RINGWAY_API NamedMerge quantiles_merge();

}  // namespace ringway

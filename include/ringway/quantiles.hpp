// This header computes weighted quantiles of a table's columns, with proven bounds on their error.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include <ringway/communicator.hpp>
#include <ringway/export.h>
#include <ringway/merge.hpp>
#include <ringway/types.hpp>

namespace ringway {

/// A table names rows of float32 or float64, and does not own them. NaN is a missing value.
struct Table {
  const void* data = nullptr;
  DataType type = DataType::float32;
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::ptrdiff_t row_stride = 0;  ///< Both strides are in bytes. Any alignment works.
  std::ptrdiff_t column_stride = 0;
  /// Each row's weight is a finite float32 or float64, and is not negative. The default is 1.
  ConstView weights{};

  RINGWAY_API static Table row_major(ConstView values, std::size_t columns, ConstView weights = {});
  RINGWAY_API static Table column_major(ConstView values, std::size_t columns,
                                        ConstView weights = {});
};

struct SketchOptions {
  std::size_t struct_size = sizeof(SketchOptions);  ///< It lets later versions add fields.
  int bins = 256;                                   ///< It must be from 2 to 65,536.
  int threads = 1;  ///< The threads divide the columns. Their number does not change the result.
};

/// Cuts are the borders of each column's bins. A bin holds the values from one cut up to, but not
/// including, the next. The returned spans are valid while any copy of this object exists.
class Cuts {
 public:
  Cuts() = default;

  [[nodiscard]] RINGWAY_API std::size_t columns() const noexcept;
  /// Returns at most `bins` - 1 increasing values of the data. The minimum is never one of them.
  [[nodiscard]] RINGWAY_API std::span<const double> values(std::size_t column) const;
  /// Return, for each cut, bounds on the fraction of the column's weight that lies strictly below
  /// the cut. The bounds are at most 1 / (8 x `bins`) apart, unless you have called `prune`.
  [[nodiscard]] RINGWAY_API std::span<const double> rank_low(std::size_t column) const;
  [[nodiscard]] RINGWAY_API std::span<const double> rank_high(std::size_t column) const;

 private:
  friend class Sketch;
  struct State;
  explicit Cuts(std::shared_ptr<const State> state) noexcept;
  std::shared_ptr<const State> state_;
};

/// A sketch summarises any number of rows. Its memory grows only with a power of the logarithm of
/// that number. A call that throws for invalid arguments does not change the sketch.
class Sketch {
 public:
  RINGWAY_API explicit Sketch(std::size_t columns, const SketchOptions& options = {});
  /// Reads what `serialize` wrote, in this or an earlier version, and refuses damaged bytes.
  RINGWAY_API static Sketch deserialize(ByteView bytes, int threads = 1);

  // These make a sketch on the current GPU. Its tables and their weights must be on that GPU. The
  // sketch works in `stream`, which must outlive it. Only one thread at a time may use the sketch.
  RINGWAY_API Sketch(std::size_t columns, const SketchOptions& options, Stream stream);
  RINGWAY_API static Sketch deserialize(ByteView bytes, Stream stream);

  RINGWAY_API Sketch(const Sketch& other);
  RINGWAY_API Sketch(Sketch&& other) noexcept;
  RINGWAY_API Sketch& operator=(Sketch other) noexcept;
  RINGWAY_API ~Sketch();

  [[nodiscard]] RINGWAY_API std::size_t columns() const noexcept;
  [[nodiscard]] RINGWAY_API int bins() const noexcept;

  /// Adds rows. The same rows give the same result, however they are divided into batches.
  RINGWAY_API void add(const Table& batch);
  /// Adds the other sketch's rows. Both sketches must have the same columns and bins.
  RINGWAY_API void merge(const Sketch& other);
  /// Keeps at most `entries` values of each column, and no fewer than 4. The bounds stay true, but
  /// move apart by up to 1 / (`entries` - 3). Call it only if you have your own limit on size.
  RINGWAY_API void prune(std::size_t entries);

  [[nodiscard]] RINGWAY_API Cuts cuts() const;
  /// Returns the cuts of all ranks' rows together, the same on every rank. All ranks must call it.
  [[nodiscard]] RINGWAY_API Cuts cuts(Communicator& world) const;
  [[nodiscard]] RINGWAY_API Bytes serialize() const;

 private:
  friend struct SketchInternals;
  struct State;
  explicit Sketch(std::unique_ptr<State> state) noexcept;
  std::unique_ptr<State> state_;
};

/// Returns the cuts of all ranks' tables together. All ranks must call it; a rank may have no rows.
/// If a table is invalid, or the ranks disagree on the columns or the bins, the call throws on
/// every rank, and the communicator stays usable.
[[nodiscard]] RINGWAY_API Cuts quantiles(Communicator& world, const Table& table,
                                         const SketchOptions& options = {});
/// Does the same for tables in GPU memory.
[[nodiscard]] RINGWAY_API Cuts quantiles(Communicator& world, const Table& table,
                                         const SketchOptions& options, Stream stream);

/// Returns the merge that a `Coordinator` needs for `quantiles`. The parties get only the cuts.
[[nodiscard]] RINGWAY_API NamedMerge quantiles_merge();

}  // namespace ringway

// The binding of the quantile sketch, and of `quantiles`.
#include <nanobind/stl/unique_ptr.h>

#include "binding/arguments.hpp"
#include "binding/array.hpp"
#include "binding/classes.hpp"
#include "gpu/group.hpp"
#include "sketch/across_ranks.hpp"

namespace ringway::python {
namespace {

using namespace nb::literals;

/// A `Table`, together with the Python arrays that it points to.
class TableArgument {
 public:
  TableArgument(nb::handle values, nb::handle weights, Stream stream)
      : values_("the table", values, stream), table_(values_.table()) {
    if (weights.is_none()) return;
    const Array& array = weights_.emplace("the array of weights", weights, stream);
    array.require_device(values_.gpu());
    table_.weights = array.view(array.table().type);
    // The library would take an empty array to mean that every weight is 1.
    if (table_.weights.count != table_.rows) {
      throw_invalid("there are {} weights for {} rows", table_.weights.count, table_.rows);
    }
  }

  [[nodiscard]] const Array& values() const { return values_; }
  [[nodiscard]] const Table& table() const { return table_; }

 private:
  Array values_;
  std::optional<Array> weights_;
  Table table_;
};

/// A sketch that several Python threads may use.
struct SharedSketch {
  /// If a stream is given, the sketch is on the current GPU.
  SharedSketch(Sketch initial, nb::handle given_stream)
      : sketch(std::move(initial)), stream(stream_from(given_stream)) {
    if (!given_stream.is_none()) gpu = gpu::open_device()->index();
  }

  Sketch sketch;
  Stream stream;
  std::optional<int> gpu;
  ObjectMutex mutex;
};

SketchOptions options_from(nb::handle bins, nb::handle threads) {
  return {.bins = integer_from<int>("bins", bins),
          .threads = integer_from<int>("threads", threads)};
}

/// Returns one tuple per column, with the raw bytes of the cuts, the lower and the upper bounds.
nb::list list_of(const Cuts& cuts) {
  nb::list columns;
  for (std::size_t column = 0; column < cuts.columns(); ++column) {
    columns.append(nb::make_tuple(to_python(std::as_bytes(cuts.values(column))),
                                  to_python(std::as_bytes(cuts.rank_low(column))),
                                  to_python(std::as_bytes(cuts.rank_high(column)))));
  }
  return columns;
}

nb::list quantiles_across(SharedCommunicator& self, nb::handle values, nb::handle weights,
                          nb::handle bins, nb::handle threads, nb::handle given_stream) {
  std::optional<TableArgument> rows;
  SketchOptions options;
  Stream stream = nullptr;
  try {
    options = options_from(bins, threads);
    stream = stream_from(given_stream);
    if (rows.emplace(values, weights, stream).values().gpu()) {
      rows->values().require_device(gpu::open_device()->index());
    } else if (!given_stream.is_none()) {
      throw_invalid("a stream is given, but the table is in host memory");
    }
  } catch (const Error& error) {
    // This rank still joins the collective, so that the other ranks raise the error too.
    self.mutex.run_locked(
        [&] { sketch::cuts_of_tables(self.world, {}, [&]() -> Sketch { throw error; }); });
    throw;
  }
  Cuts cuts;
  self.mutex.run_locked([&] {
    cuts = rows->values().gpu() ? quantiles(self.world, rows->table(), options, stream)
                                : quantiles(self.world, rows->table(), options);
  });
  return list_of(cuts);
}

std::unique_ptr<SharedSketch> new_sketch(nb::handle columns, nb::handle bins, nb::handle threads,
                                         nb::handle stream) {
  const auto count = integer_from<std::size_t>("columns", columns);
  const SketchOptions options = options_from(bins, threads);
  return std::make_unique<SharedSketch>(
      stream.is_none() ? Sketch(count, options) : Sketch(count, options, stream_from(stream)),
      stream);
}

std::unique_ptr<SharedSketch> read_sketch(nb::handle data, int threads, nb::handle stream) {
  const Array array("a stored sketch", data);
  return std::make_unique<SharedSketch>(
      stream.is_none() ? Sketch::deserialize(array.bytes(), threads)
                       : Sketch::deserialize(array.bytes(), stream_from(stream)),
      stream);
}

void add(SharedSketch& self, nb::handle values, nb::handle weights) {
  const TableArgument rows(values, weights, self.stream);
  rows.values().require_device(self.gpu);
  self.mutex.run_locked([&] { self.sketch.add(rows.table()); });
}

/// Merges a copy of `other`, so that no thread holds two sketches' locks and can deadlock.
void merge(SharedSketch& self, SharedSketch& other) {
  std::optional<Sketch> copy;
  other.mutex.run_locked([&] { copy = other.sketch; });
  self.mutex.run_locked([&] { self.sketch.merge(*copy); });
}

nb::list cuts_of(SharedSketch& self, SharedCommunicator* comm) {
  Cuts cuts;
  self.mutex.run_locked([&] {
    if (comm == nullptr) return void(cuts = self.sketch.cuts());
    const std::scoped_lock lock(comm->mutex);
    cuts = self.sketch.cuts(comm->world);
  });
  return list_of(cuts);
}

}  // namespace

void add_sketch(nb::module_& module) {
  module.def("quantiles", quantiles_across, "world"_a, "table"_a.none(), "weights"_a.none(),
             "bins"_a.none(), "threads"_a.none(), "stream"_a.none());
  module.def("new_sketch", new_sketch, "columns"_a, "bins"_a, "threads"_a, "stream"_a.none());
  module.def("read_sketch", read_sketch, "data"_a, "threads"_a, "stream"_a.none());
  nb::class_<SharedSketch>(module, "Sketch")
      .def("columns", [](const SharedSketch& self) { return self.sketch.columns(); })
      .def("bins", [](const SharedSketch& self) { return self.sketch.bins(); })
      .def("add", add, "table"_a.none(), "weights"_a.none())
      .def("merge", merge)
      .def("cuts", cuts_of, "world"_a.none())
      .def("prune",
           [](SharedSketch& self, nb::handle value) {
             const auto entries = integer_from<std::size_t>("entries", value);
             self.mutex.run_locked([&] { self.sketch.prune(entries); });
           })
      .def("serialize", [](SharedSketch& self) {
        Bytes bytes;
        self.mutex.run_locked([&] { bytes = self.sketch.serialize(); });
        return to_python(bytes);
      });
}

}  // namespace ringway::python

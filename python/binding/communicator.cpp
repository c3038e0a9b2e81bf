#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>

#include "base/names.hpp"
#include "binding/arguments.hpp"
#include "binding/classes.hpp"
#include "binding/request.hpp"
#include "gpu/group.hpp"

namespace ringway::python {
namespace {

using namespace nb::literals;
using Owned = std::unique_ptr<SharedCommunicator>;

engine::Backend& backend_of(SharedCommunicator& self) { return *Internals::of(self.world).backend; }

void refuse_call(SharedCommunicator& self, Collective collective) {
  self.turns.take([&] { backend_of(self).record_refused_call(collective); });
}

/// What the binding refuses counts as a call, like what the library refuses.
template <class Check>
void check_or_refuse(SharedCommunicator& self, Collective collective, const Check& check) {
  try {
    check();
  } catch (const Error& error) {
    refuse_call(self, collective);
    throw Error(error.code(), fmt::format("{}: {}", name_of(collective), error.what()));
  } catch (const std::exception&) {
    refuse_call(self, collective);
    throw;
  }
}

void prepare(SharedCommunicator& self, const Arguments& given, std::optional<Request>& request) {
  check_or_refuse(self, given.collective, [&] {
    if (!request.emplace(given, self.world.rank()).is_on_gpu()) return;
    int gpu = 0;
    self.turns.take([&] { gpu = gpu::Group::of(self.world).device()->index(); });
    request->array()->require_place(gpu);
  });
}

void run(SharedCommunicator& self, const Arguments& given) {
  std::optional<Request> prepared;
  prepare(self, given, prepared);
  const Request& request = prepared.value();
  self.turns.take([&] {
    if (request.is_on_gpu())
      return gpu::Group::of(self.world).run(request.call(), request.stream());
    backend_of(self).run(request.call());
  });
}

/// It keeps its communicator and its arrays alive.
class StartedCall {
 public:
  StartedCall(SharedCommunicator& self, const Arguments& given)
      : world_(self.world), owner_(nb::find(self)) {
    prepare(self, given, request_);
    const Request& request = request_.value();
    self.turns.take([&] {
      auto& state = Internals::of(world_);
      pending_ = request.is_on_gpu()
                     ? state.pending(gpu::Group::of(world_).start(request.call(), request.stream()))
                     : state.start(request.call());
    });
  }
  StartedCall(const StartedCall&) = delete;
  StartedCall& operator=(const StartedCall&) = delete;

  ~StartedCall() {
    if (pending_.done()) return;
    const nb::error_scope earlier_error;
    try {
      // Signals no longer reach an interpreter that is shutting down.
      if (is_finalizing()) world_.abort("the interpreter exited during a started call");
      without_gil([this] { pending_ = {}; });
    } catch (nb::python_error& interruption) {
      interruption.discard_as_unraisable("waiting for a started call of Ringway's");
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a forked child's copy.
    }
  }

  void wait() {
    without_gil([this] { pending_.wait(); });
    request_.reset();
  }

  [[nodiscard]] bool done() const { return pending_.done(); }

 private:
  static bool is_finalizing() {
#if PY_VERSION_HEX >= 0x030D0000
    return Py_IsFinalizing() != 0;
#else
    return _Py_IsFinalizing() != 0;
#endif
  }

  Communicator& world_;
  nb::object owner_;
  std::optional<Request> request_;
  Pending pending_;
};

/// Defines a method that takes the fields of `Arguments`.
template <auto kAct>
void define_call(nb::class_<SharedCommunicator>& type, const char* name) {
  using nb::handle;
  const auto none = [](const char* argument) { return nb::arg(argument).none() = nb::none(); };
  type.def(
      name,
      [](SharedCommunicator& self, Collective collective, handle in, handle out, handle op,
         handle stream, handle peer, handle tag, handle in_counts, handle out_counts) {
        return kAct(self, {collective, in, out, op, peer, tag, in_counts, out_counts, stream});
      },
      "collective"_a, none("data"), none("out"), none("op"), none("stream"), none("peer"),
      none("tag"), none("in_counts"), none("out_counts"));
}

std::unique_ptr<StartedCall> start(SharedCommunicator& self, const Arguments& given) {
  return std::make_unique<StartedCall>(self, given);
}

/// The function gets copies, since it may keep them.
Merge merge_through(nb::handle function) {
  return [function](ByteView left, ByteView right) {
    const nb::gil_scoped_acquire gil;
    try {
      const Array merged("its result", function(to_python(left), to_python(right)));
      const ByteView bytes = merged.bytes();
      return Bytes(bytes.begin(), bytes.end());
    } catch (const nb::python_error& error) {
      throw std::runtime_error(describe(error));
    }
  };
}

nb::bytes all_reduce_v(SharedCommunicator& self, nb::handle data, nb::handle function,
                       const std::string& name) {
  std::optional<Array> array;
  ByteView payload;
  check_or_refuse(self, Collective::all_reduce, [&] {
    payload = array.emplace("the payload", data).bytes();
    if (function.is_none() && !self.world.is_federated()) {
      refuse_value("the merge", "a function", function);
    }
  });
  Bytes merged;
  self.turns.take(
      [&] { merged = self.world.all_reduce_v(payload, {name, merge_through(function)}); });
  return to_python(merged);
}

template <class Join>
Owned joined(const nb::dict& given, const Join& join) {
  const KeptOptions options(given);
  Owned made;
  without_gil([&] { made = std::make_unique<SharedCommunicator>(join(options)); });
  return made;
}

Store store_through(nb::handle store) {
  const auto text = [](std::string_view view) { return nb::str(view.data(), view.size()); };
  return {.set =
              [=](std::string_view key, std::string_view value) {
                const nb::gil_scoped_acquire gil;
                store.attr("set")(text(key), text(value));
              },
          .get = [=](std::string_view key) -> std::optional<std::string> {
            const nb::gil_scoped_acquire gil;
            nb::object value = store.attr("get")(text(key));
            if (value.is_none()) return std::nullopt;
            if (nb::isinstance<nb::bytes>(value)) value = value.attr("decode")();
            return nb::str(value).c_str();
          }};
}

Owned connect(int rank, int size, nb::handle where, const nb::dict& given) {
  if (std::string address; nb::try_cast(where, address)) {
    return joined(given, [&](const Options& options) {
      return Communicator::connect(rank, size, address, options);
    });
  }
  if (!nb::hasattr(where, "set") || !nb::hasattr(where, "get")) {
    refuse_value("the meeting point", "\"host:port\" or a store with set and get", where);
  }
  return joined(given, [&](const Options& options) {
    return Communicator::connect(rank, size, store_through(where), options);
  });
}

Owned split(SharedCommunicator& self, int color, int key) {
  Owned made;
  self.turns.take([&] {
    if (auto group = self.world.split(color, key)) {
      made = std::make_unique<SharedCommunicator>(std::move(*group));
    }
  });
  return made;
}

Owned shrink(SharedCommunicator& self) {
  Owned made;
  self.turns.take([&] { made = std::make_unique<SharedCommunicator>(self.world.shrink()); });
  return made;
}

auto allocate(SharedCommunicator& self, nb::handle size) {
  std::size_t bytes = 0;
  check_or_refuse(self, Collective::all_gather,
                  [&] { bytes = integer_from<std::size_t>("the size to allocate", size); });
  auto buffer = std::make_unique<Buffer>();
  self.turns.take([&] { *buffer = self.world.allocate(bytes); });
  std::byte* const data = buffer->data();
  const nb::capsule owner(buffer.release(),
                          [](void* held) noexcept { delete static_cast<Buffer*>(held); });
  return nb::ndarray<nb::memview, std::uint8_t>(data, {bytes}, owner);
}

}  // namespace

void add_communicator(nb::module_& module) {
  using Self = SharedCommunicator;
  nb::enum_<Collective> collectives(module, "Collective");
  for (const auto& [name, value] : names_of(Collective{})) {
    collectives.value(std::string(name).c_str(), value);
  }
  nb::class_<StartedCall>(module, "Pending")
      .def("wait", &StartedCall::wait)
      .def("done", &StartedCall::done);

  module.def("connect", connect).def("from_environment", [](const nb::dict& given) {
    return joined(given, Communicator::from_environment);
  });
  nb::class_<Self> type(module, "Communicator");
  define_call<run>(type, "run");
  define_call<start>(type, "start");
  type.def("refuse_call", refuse_call)
      .def("all_reduce_v", all_reduce_v, "data"_a.none(), "merge"_a.none(), "name"_a)
      .def("split", split)
      .def("shrink", shrink)
      .def("allocate", allocate, "size"_a.none())
      .def("rank", [](const Self& self) { return self.world.rank(); })
      .def("size", [](const Self& self) { return self.world.size(); })
      .def("is_federated", [](const Self& self) { return self.world.is_federated(); })
      .def("host", [](const Self& self, int rank) { return self.world.host(rank); })
      .def("former_rank", [](const Self& self, int rank) { return self.world.former_rank(rank); })
      .def("transport",
           [](const Self& self, int rank, int other) { return self.world.transport(rank, other); })
      .def("last_algorithm",
           [](Self& self) {
             std::string name;
             self.turns.take([&] { name = self.world.last_algorithm(); });
             return name;
           })
      .def("set_timeout",
           [](Self& self, nb::handle value) {
             const Duration timeout = duration_from("the timeout", value);
             self.turns.take([&] { backend_of(self).set_timeout(timeout); });
           })
      .def("close", [](Self& self) { self.turns.take([&] { self.world.close(); }); })
      .def("abort", [](Self& self, const std::string& reason) {
        without_gil([&] { self.world.abort(reason); });
      });
}

}  // namespace ringway::python

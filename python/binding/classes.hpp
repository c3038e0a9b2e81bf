// The module's classes. The package's Python code gives them their public form.
#pragma once

#include <ringway/communicator.hpp>

#include "binding/threads.hpp"

namespace ringway::python {

struct SharedCommunicator {
  explicit SharedCommunicator(Communicator joined) : world(std::move(joined)) {}

  Communicator world;
  Turns turns;
};

void add_communicator(nb::module_& module);
void add_sketch(nb::module_& module);

}  // namespace ringway::python

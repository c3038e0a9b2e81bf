// Turns the measurements of a communicator into a verdict, a headline and ranked suspects.
#pragma once

#include "explain/traces/diagnose.hpp"

namespace ringway::explain::traces {

/// Sets the verdict, the headline and the suspects from the other members. A failed call is the
/// first suspect, and the others follow by their exposed time.
void conclude(Diagnosis& diagnosis);

}  // namespace ringway::explain::traces

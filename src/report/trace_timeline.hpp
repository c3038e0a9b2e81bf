// Draws one traced call with a track for each rank, to show what each rank waited for.
#pragma once

#include "explain/traces/diagnose.hpp"
#include "report/html/page.hpp"

namespace ringway::report {

/// Adds the diagnosis's example call, if it has one. The tracks of the ranks that are late, or that
/// wait on a slow connection, are highlighted.
void draw_example_call(html::Page& page, const explain::traces::Diagnosis& diagnosis);

}  // namespace ringway::report

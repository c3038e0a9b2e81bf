#pragma once

#include "explain/traces/diagnosis.hpp"
#include "report/html/page.hpp"

namespace ringway::report {

/// One call on each rank: what it waited for, and for how long. The suspects' lanes are marked.
void draw_example_call(html::Page& page, const explain::TraceDiagnosis& diagnosis);

}  // namespace ringway::report

// Renders the diagnosis of a hung job as text, JSON or HTML.
#pragma once

#include <string>

#include "explain/hangs/diagnose.hpp"
#include "report/html/page.hpp"
#include "report/json.hpp"

namespace ringway::report {

/// The text has at most ten lines. With `shows_all` it has every fault and every wait.
std::string hang_text(const explain::hangs::Diagnosis& hang, bool shows_all);
Json hang_json(const explain::hangs::Diagnosis& hang);
void draw_hang(html::Page& page, const explain::hangs::Diagnosis& hang);

}  // namespace ringway::report

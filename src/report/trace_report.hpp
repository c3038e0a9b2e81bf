// Renders the diagnoses of traced communicators as text, as JSON and as sections of a page. Each
// function takes the diagnoses with the worst first, and accepts an empty list.
#pragma once

#include <string>
#include <vector>

#include "explain/traces/diagnose.hpp"
#include "report/html/page.hpp"
#include "report/json.hpp"

namespace ringway::report {

/// Shows the first diagnosis in full, and a table of the communicators if there are several.
std::string traces_text(const std::vector<explain::traces::Diagnosis>& diagnoses);
Json traces_json(const std::vector<explain::traces::Diagnosis>& diagnoses);
void draw_traces(html::Page& page, const std::vector<explain::traces::Diagnosis>& diagnoses);

}  // namespace ringway::report

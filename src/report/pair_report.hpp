// Renders the diagnoses of node pairs as text, as JSON and as sections of a page. Each function
// takes the diagnoses with the worst first, and accepts an empty list.
#pragma once

#include <string>
#include <vector>

#include "explain/pairs/diagnose.hpp"
#include "report/html/page.hpp"
#include "report/json.hpp"

namespace ringway::report {

/// Shows the first diagnosis in full, and a table of the tests if there are several.
std::string pairs_text(const std::vector<explain::pairs::Diagnosis>& diagnoses);
Json pairs_json(const std::vector<explain::pairs::Diagnosis>& diagnoses);
void draw_pairs(html::Page& page, const std::vector<explain::pairs::Diagnosis>& diagnoses);

}  // namespace ringway::report

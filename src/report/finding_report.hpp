// Renders what all findings of `ringway explain` have in common: a verdict and a list of suspects.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "explain/finding.hpp"
#include "report/html/page.hpp"
#include "report/json.hpp"

namespace ringway::report {

/// Returns the verdict in capitals, such as "SLOW".
std::string verdict_label(explain::Verdict verdict);
/// Returns the verdict's label and the headline, wrapped for a terminal.
std::string verdict_lines(explain::Verdict verdict, const std::string& headline);
/// Returns the text wrapped beside a label in the margin, or "" if the text is empty.
std::string labelled(std::string_view label, const std::string& text);

/// Returns a numbered list. After the first `in_full` suspects, the change is left out, unless the
/// suspect is proven or has no check.
std::string suspects_text(const std::vector<explain::Suspect>& suspects, std::size_t in_full);
Json suspects_json(const std::vector<explain::Suspect>& suspects);
void draw_suspects(html::Page& page, const std::vector<explain::Suspect>& suspects);

html::Tone tone_of(explain::Verdict verdict);

}  // namespace ringway::report

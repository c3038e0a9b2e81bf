// One part of what `ringway explain` says, in each of its three forms.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "explain/finding.hpp"
#include "report/html/page.hpp"
#include "report/json.hpp"

namespace ringway::report {

struct Answer {  // NOLINT(bugprone-exception-escape): Json allocates as it is destroyed.
  explain::Verdict verdict;
  std::string text;  ///< Whole lines, the verdict first.
  Json json;
  std::function<void(html::Page&)> draw;  ///< Adds a section. The input is still there.
};

/// The verdict in capitals, and the sentence.
std::string verdict_lines(explain::Verdict verdict, const std::string& sentence);
/// Under a label in the margin.
std::string labelled(std::string_view label, const std::string& text);

/// Numbered. Those after the first `in_full` lack their change, unless they have no check.
std::string suspects_text(const std::vector<explain::Suspect>& suspects, std::size_t in_full);
Json suspects_json(const std::vector<explain::Suspect>& suspects);
void draw_suspects(html::Page& page, const std::vector<explain::Suspect>& suspects);

html::Tone tone_of(explain::Verdict verdict);

}  // namespace ringway::report

// Renders the result of `ringway explain` as text, JSON or HTML. Nothing is decided here.
#pragma once

#include <string>

#include "explain/explain.hpp"

namespace ringway::report {

/// By default the text shows the worst table in full, and one line for some of the others. With
/// `shows_all` it shows every table, suspect and unread line.
std::string explanation_text(const explain::Explanation& explanation, bool shows_all);
std::string explanation_json(const explain::Explanation& explanation);
std::string explanation_html(const explain::Explanation& explanation);

}  // namespace ringway::report

// What `ringway explain` says of logs.
#pragma once

#include <vector>

#include "explain/comparison.hpp"
#include "report/answer.hpp"

namespace ringway::report {

/// All arguments must outlive the answers.
Answer answer_table(const explain::Judgement& judgement, explain::Expectations& expectations);
Answer answer_comparison(const explain::Comparison& comparison);
/// For logs without a table. Those that say the same, as the ranks of one job do, share an answer.
std::vector<Answer> answer_bare_logs(const std::vector<explain::Log>& logs);

void draw_table(html::Page& page, const explain::Judgement& judgement,
                explain::Expectations& expectations);

}  // namespace ringway::report

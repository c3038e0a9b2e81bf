// All that `ringway explain` says of its inputs.
#pragma once

#include <string>
#include <vector>

#include "explain/comparison.hpp"
#include "explain/inputs.hpp"
#include "report/answer.hpp"

namespace ringway::report {

class Explanation {
 public:
  /// Both must outlive it.
  Explanation(const explain::Inputs& inputs, const explain::Overrides& given);
  Explanation(const Explanation&) = delete;
  Explanation& operator=(const Explanation&) = delete;
  Explanation(Explanation&&) = delete;
  Explanation& operator=(Explanation&&) = delete;
  ~Explanation() = default;

  /// The worst. A log without a table counts only if there is nothing else.
  [[nodiscard]] explain::Verdict verdict() const;
  /// False if there is only the log of a job that failed before its first result.
  [[nodiscard]] bool has_findings() const;
  /// Whether a result was wrong, or a job failed before its first.
  [[nodiscard]] bool has_failures() const;

  /// Of several tables, a line for each and the worst in full; or all in full.
  [[nodiscard]] std::string text(bool shows_all) const;
  [[nodiscard]] std::string json() const;
  [[nodiscard]] std::string html() const;

 private:
  const explain::Inputs& inputs_;
  explain::Expectations expectations_;
  std::vector<explain::Judgement> judgements_;
  std::vector<explain::Comparison> compared_;
  explain::pairs::Input paired_;
  std::vector<Answer> tables_, comparisons_, logs_, pairs_, traces_;
};

}  // namespace ringway::report

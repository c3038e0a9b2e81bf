// A report as one HTML file that fetches nothing. Every string that it is given stays text.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/job.hpp"
#include "report/page/chart.hpp"
#include "report/page/markup.hpp"
#include "report/page/timeline.hpp"
#include "report/prose.hpp"

namespace ringway::report::page {

enum class Tone { neutral, good, bad, unknown };

struct Verdict {
  Tone tone = Tone::neutral;
  std::string headline{};
  std::string detail{};
};

/// One with an empty value is left out.
struct Fact {
  std::string name;
  std::string value;
};

/// What is empty is left out.
struct Finding {
  std::string title;
  std::string evidence{};
  std::string quote{};    ///< Lines of a log.
  std::string command{};  ///< That confirms it.
  std::string change{};
  std::string gain{};
  Tone tone = Tone::neutral;
};

/// Blocks go to the last section, or before the first right under the verdict. Those without
/// content, and sections without blocks or a tone, are left out.
class Page {
 public:
  Page(std::string title, Verdict verdict);

  /// `note` stands beside the title, as in "slow, 156 of 470 GB/s". Where many sections have a
  /// tone, the page gets an index, and those with one are folded unless they are first or bad.
  void section(std::string title, std::optional<Tone> tone = {}, std::string note = "");

  void heading(std::string_view text);
  void paragraph(std::string_view text);
  /// Lines that keep their layout, such as a log's or a command's.
  void verbatim(std::string_view text);
  /// A few short values, in large type.
  void key_figures(const std::vector<Fact>& figures);
  void facts(const std::vector<Fact>& facts);
  void list(const std::vector<std::string>& items);
  /// As `columns` takes them, with a header.
  void table(const Rows& rows, std::string_view alignments);
  void finding(const Finding& finding);

  /// Side by side, with a folded table of their points.
  void curves(const std::vector<Chart>& charts);
  void timeline(const Timeline& timeline);
  void phases(const simulate::Outcome& outcome);
  /// The switches and hosts, and the inside of the busiest host, with links coloured by load and
  /// the binding cut marked. What is alike is folded until it fits.
  void fabric(const simulate::Network& network, const plan::Job& job,
              const simulate::Outcome& outcome);

  void add(const Markup& block);
  /// `script` is the project's own, and the only one that the page's policy lets run.
  [[nodiscard]] std::string html(std::string_view script = "") const;

 private:
  struct Section {
    std::string title{};
    std::optional<Tone> tone{};
    std::string note{};
    Markup blocks{};
  };

  [[nodiscard]] Markup body() const;

  std::string title_;
  Verdict verdict_;
  Markup lead_;
  std::vector<Section> sections_;
};

}  // namespace ringway::report::page

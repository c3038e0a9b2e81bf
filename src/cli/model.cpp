#include <memory>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/output_file.hpp"
#include "report/model_report.hpp"
#include "report/ring_lab.hpp"

namespace ringway::cli {
namespace {

constexpr int kMaxRingRanks = 1 << 24;
constexpr std::size_t kMaxRows = 100'000;

struct ModelFlags {
  std::string ranks, size, bandwidth, latency = "0";
  std::optional<std::string> html;
  bool json = false;
};

/// Values with commas between them, where "FIRST..LAST" doubles from the one to the other.
template <class Parse>
std::vector<double> parse_sweep(std::string_view what, const std::string& text,
                                const Parse& parse) {
  std::vector<double> values;
  for (const std::string& item : split(text, ",")) {
    const std::size_t dots = item.find("..");
    values.push_back(parse(what, item.substr(0, dots)));
    if (dots == std::string::npos) continue;
    const double last = parse(what, item.substr(dots + 2));
    if (values.back() == 0 || last < values.back())
      throw_invalid("{} '{}' must start above zero, and rise", what, item);
    while (values.back() < last) values.push_back(std::min(last, 2 * values.back()));
  }
  if (values.empty()) throw_invalid("{} is empty", what);
  // "1,5GiB" and "1,024" are one number to many people.
  const auto is_bare = [](const std::string& item) {
    return item.find_first_not_of("0123456789 ") == std::string::npos;
  };
  const std::vector<std::string> items = split(text, ",");
  for (std::size_t index = 1; index < items.size(); ++index) {
    const std::string& before = items[index - 1];
    const std::string& item = items[index];
    if (!is_bare(before) || before == "0" || (is_bare(item) && !item.starts_with('0'))) continue;
    if (what == "--ranks" && !item.starts_with('0')) continue;
    throw_invalid(
        "{} '{}' could be one number or a list; write a decimal point, or a unit on each value",
        what, text);
  }
  return values;
}

int show_model(const ModelFlags& flags) {
  const auto ranks = parse_sweep("--ranks", flags.ranks, [](auto what, const auto& text) {
    return parse_integer(what, text, 1, kMaxRingRanks);
  });
  const auto sizes = parse_sweep("--size", flags.size, [](auto what, const auto& text) {
    return static_cast<double>(parse_bytes(what, text));
  });
  const auto rates = parse_sweep("--bandwidth", flags.bandwidth, [](auto what, const auto& text) {
    return parse_rate(what, text).bytes_per_second();
  });
  const auto latencies = parse_sweep("--latency", flags.latency, parse_delay);
  if (flags.html) check_output(*flags.html, "");
  report::ModelReport report;
  for (const double count : ranks) {
    for (const double rate : rates) {
      for (const double latency : latencies) {
        for (const double size : sizes) {
          if (report.rings.size() == kMaxRows)
            throw_invalid("a sweep has at most {} rows", kMaxRows);
          report.rings.push_back({static_cast<int>(count), size, Rate::of_bytes(rate), latency});
        }
      }
    }
  }
  if (flags.html) write_output(*flags.html, report::ring_lab(report.rings.front()));
  fmt::print("{}", flags.json ? report.json() : report.table());
  return kDone;
}

}  // namespace

Command add_model_command(CLI::App& app) {
  CLI::App* const parser =
      app.add_subcommand("model", "Time an all-reduce on an ideal ring: 2(n-1)a + 2(n-1)S/(nB)");
  const auto flags = std::make_shared<ModelFlags>();
  parser->add_option("--ranks", flags->ranks, "n")->type_name("N")->required();
  parser->add_option("--size", flags->size, "S, what each rank holds: 64K, 1GiB")
      ->type_name("SIZE")
      ->required();
  parser
      ->add_option("--bandwidth", flags->bandwidth, "B, one direction of a link: 400Gbit/s, 50GB/s")
      ->type_name("RATE")
      ->required();
  parser->add_option("--latency", flags->latency, "a, the start-up time of a step: 5us")
      ->type_name("TIME=0");
  parser->add_option("--html", flags->html, "Also write a page with a slider for each of the four")
      ->type_name("OUT");
  parser->add_flag("--json", flags->json, "Print one JSON object");
  parser->footer(
      "Each takes a list, such as 2,8,64, or a range that doubles, such as 1KiB..1GiB.\n\n"
      "Example:\n  ringway model --ranks 8 --size 1GiB --bandwidth 400Gbit/s --latency 5us");
  return {parser, [=](const std::vector<std::string>& /*foreign*/) { return show_model(*flags); }};
}

}  // namespace ringway::cli

#include "report/table_story.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "report/text/numbers.hpp"
#include "report/text/prose.hpp"

namespace ringway::report {
namespace {

using explain::Curve;
using explain::Judgement;
using explain::Technology;
using explain::Verdict;

std::string joined(std::vector<std::string> parts, std::string_view between) {
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, between));
}

std::string size_of(const explain::Point& point) {
  return format_amount(static_cast<double>(point.bytes));
}

std::string headline_of(const Judgement& judgement) {
  const std::string& name = judgement.setting.name;
  if (judgement.points.empty()) return fmt::format("{}. {}", name, judgement.doubt);
  std::string text = fmt::format("{} reaches {} GB/s of bus bandwidth", name,
                                 format_bandwidth(judgement.points.back().busbw));
  if (judgement.verdict == Verdict::unknown) {
    text += fmt::format(". {}", judgement.doubt);
  } else {
    text += fmt::format(", {:.0f}% of the {} expected{}.", 100 * judgement.share(),
                        format_bandwidth(judgement.expected_busbw(judgement.points.back().bytes)),
                        judgement.is_network_assumed ? " on the usual network" : "");
  }
  return text + (judgement.has_wrong_values() ? " BUT SOME VALUES WERE WRONG: see #wrong." : "");
}

std::string describe_collective(const Judgement& judgement) {
  if (judgement.points.empty()) return "";
  const explain::Setting& setting = judgement.setting;
  const explain::Row& row = judgement.table->rows.back();
  const explain::Point& largest = judgement.points.back();
  const Collective collective = setting.collective.value_or(Collective::send);
  std::string text = joined({setting.name, "of", size_of(largest), row.type}, " ");
  if (judgement.points.size() > 1)
    text += fmt::format(" (the last of {} sizes)", judgement.points.size());
  if (setting.ranks < 2 || has_root(collective)) return text;
  return fmt::format(
      "{}; busbw counts {} a rank", text,
      format_amount(static_cast<double>(largest.bytes) * bus_factor(collective, setting.ranks)));
}

std::string describe_placement(const Judgement& judgement) {
  const explain::Setting& setting = judgement.setting;
  const explain::Run& run = *judgement.run;
  std::string where;
  if (setting.ranks > 0) {
    const std::string_view gpu = setting.gpu != nullptr ? setting.gpu->name : run.gpu;
    const bool has_names = std::ssize(setting.host_names) == setting.hosts;
    where = joined(
        {counted(setting.ranks, "rank"), "on", counted(setting.hosts, "host"),
         gpu.empty() || run.is_ringway ? "" : fmt::format("of {} x {}", setting.gpus_per_host, gpu),
         has_names ? fmt::format("({})", shortened(fold_names(setting.host_names), 32)) : ""},
        " ");
  }
  const std::string software = software_of(run);
  const std::string network =
      setting.hosts > 1 ? joined({run.info.network, run.info.provider}, " ") : "";
  return joined({where, software.empty() ? "version not stated" : software, network, run.transport},
                "; ");
}

/// An assumed machine's links have no names that its user would know.
std::string describe_cut(const Curve& curve, const char* gpu_link) {
  const explain::Scene& scene = *curve.scene;
  const int link = scene.busiest().link;
  const std::string name = scene.network.name(link).all;
  if (scene.network.kind(link) == simulate::Network::Kind::between_switches)
    return "the cut " + name;
  std::string kind =
      fmt::format("each GPU's {}", curve.technology == Technology::pcie ? "PCIe" : gpu_link);
  if (curve.technology == Technology::network) kind = "the hosts' NICs";
  return scene.site.is_described ? fmt::format("{}, as in {}", kind, name) : kind;
}

std::string describe_links(const Judgement& judgement) {
  if (judgement.curves.empty() || !judgement.hardware) return "";
  const explain::Hardware& hardware = *judgement.hardware;
  const Curve& curve = judgement.curves.front();
  std::string inside;
  const char* const gpu_link =
      hardware.gpu == nullptr || hardware.gpu->gcn.empty() ? "NVLink" : "xGMI";
  if (hardware.gpu != nullptr && curve.scene->site.order.front().ranks > 1) {
    inside = fmt::format("{} inside {}", curve.scene->site.has_gpu_links ? gpu_link : "PCIe",
                         hardware.domain_hosts > 1
                             ? fmt::format("domains of up to {} hosts", hardware.domain_hosts)
                             : "a host");
  }
  std::string between;
  if (judgement.setting.hosts > hardware.domain_hosts) {
    between = fmt::format("{} x {} a host{}", hardware.network.ports,
                          format_rate(hardware.network.line_rate),
                          judgement.is_network_assumed ? " (assumed)" : "");
  }
  return fmt::format(
      "{}. By {}, the limit {} {}.", joined({inside, between}, ", "), name_of(curve.algorithm),
      judgement.verdict == Verdict::healthy ? "is" : "should be", describe_cut(curve, gpu_link));
}

/// Bus bandwidth is reckoned as if a flat ring ran, so other algorithms can beat the line rate.
std::string explain_busbw(const Judgement& judgement) {
  if (judgement.verdict != Verdict::healthy || !judgement.hardware) return "";
  const explain::Hardware& hardware = *judgement.hardware;
  const explain::Setting& setting = judgement.setting;
  const Algorithm algorithm = judgement.curves.front().algorithm;
  if (hardware.domain_hosts > 1)
    return "NVLink spans hosts here, so busbw may be far above a host's network rate.";
  if (setting.collective != Collective::all_reduce || hardware.gpu == nullptr) return "";
  if (algorithm == kInSwitch)
    return "Switches that reduce, as with SHARP, halve the traffic, so busbw beats the line rate.";
  if (setting.hosts == 1)
    return algorithm == kNvls ? "The NVSwitch reduces, so busbw beats the rate of a GPU's NVLinks."
                              : "";
  if (setting.hosts == 2 && algorithm != Algorithm::ring)
    return "Between two hosts a tree sends each byte once and a ring nearly twice, so busbw beats "
           "the line rate. It falls to that rate on more hosts.";
  if (setting.hosts > 2 && judgement.curves.front().technology == Technology::network)
    return "On many hosts busbw is about a host's network rate. One or two hosts show more, so a "
           "drop from them is normal.";
  return "";
}

std::string compare_latency(const Judgement& judgement) {
  if (judgement.points.empty()) return "";
  const explain::Point point = explain::quickest(judgement.points);
  std::string measured =
      fmt::format("{} at {}", format_seconds(point.best_seconds), size_of(point));
  if (judgement.curves.empty()) return measured;
  if (judgement.curves.front().saturation(point.bytes) > 0.5)
    return fmt::format("not measured: the sweep begins at {}", size_of(point));
  const double expected = judgement.expected_seconds(point.bytes);
  return fmt::format("{}, against {:.3g} us expected{}", measured, expected * 1e6,
                     point.best_seconds > 3 * expected ? ": high, which slows small messages" : "");
}

std::string compare_bandwidth(const Judgement& judgement) {
  if (judgement.points.empty()) return "";
  const explain::Point& largest = judgement.points.back();
  std::string measured =
      fmt::format("{} GB/s at {}", format_bandwidth(largest.busbw), size_of(largest));
  if (judgement.curves.empty()) return measured;
  const Curve& curve = judgement.curves.front();
  const std::string peak = format_bandwidth(judgement.busbw(1, curve.seconds_a_byte));
  return fmt::format("{}, against {} expected{}", measured,
                     format_bandwidth(judgement.expected_busbw(largest.bytes)),
                     curve.saturation(largest.bytes) < 0.9
                         ? fmt::format("; the sweep stops short of the peak of {}", peak)
                         : "");
}

}  // namespace

std::string format_bandwidth(double gigabytes_per_second) {
  return gigabytes_per_second >= 100 ? fmt::format("{:.0f}", gigabytes_per_second)
                                     : fmt::format("{:.3g}", gigabytes_per_second);
}

std::string software_of(const explain::Run& run) {
  return run.software.empty() ? run.info.software : run.software;
}

TableStory::TableStory(const Judgement& judgement)
    : title(judgement.setting.ranks == 0 ? judgement.setting.name
                                         : fmt::format("{} on {}", judgement.setting.name,
                                                       counted(judgement.setting.ranks, "rank"))),
      headline(headline_of(judgement)),
      parts{{"Collective", describe_collective(judgement)},
            {"Placement", describe_placement(judgement)},
            {"Inferred", joined(judgement.setting.inferred, "; ")},
            {"Links", describe_links(judgement)},
            {"Latency", compare_latency(judgement)},
            {"Bandwidth", compare_bandwidth(judgement)},
            {"Note", joined({explain_busbw(judgement), joined(judgement.notes, " ")}, " ")}} {
  if (judgement.verdict == Verdict::healthy)
    advice = "Nothing: only faster links at the cut would gain much.";
  if (!judgement.needs.empty()) advice = fmt::format("To settle it: {}.", judgement.needs);
}

}  // namespace ringway::report

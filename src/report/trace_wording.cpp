#include "report/trace_wording.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "report/outcome.hpp"
#include "report/text/numbers.hpp"
#include "report/text/prose.hpp"

namespace ringway::report {
namespace {

using explain::Bottleneck;
using explain::Doubt;
using explain::TraceDiagnosis;
using explain::Verdict;

constexpr std::size_t kMaxRankListLength = 60;
constexpr std::size_t kMaxLinksNamed = 4;
constexpr std::string_view kAskTheSwitch =
    "The switch's port counters show the link's rate, its errors and other traffic.";

std::string rate_text(double bytes_a_second) { return format_rate(Rate::of_bytes(bytes_a_second)); }

std::string folded(std::vector<std::string> names) {
  std::ranges::sort(names, is_naturally_before);
  return shortened(fold_names(names), kMaxRankListLength);
}

/// Such as "rank 3" or "ranks 0-2,7".
std::string ranks_text(const std::vector<int>& ranks) {
  std::vector<std::string> numbers;
  numbers.reserve(ranks.size());
  for (const int rank : ranks) numbers.push_back(fmt::to_string(rank));
  std::string list = folded(std::move(numbers));
  std::erase_if(list, [](char letter) { return letter == '[' || letter == ']'; });
  return (ranks.size() == 1 ? "rank " : "ranks ") + list;
}

std::string name_of_call(Collective collective) {
  return std::string(is_point_to_point(collective) ? name_of(collective)
                                                   : command_name(collective));
}

std::string capitalised(std::string text) {
  text.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(text.front())));
  return text;
}

class Writer {
 public:
  explicit Writer(const TraceDiagnosis& diagnosis)
      : it_(diagnosis), timeline_(*diagnosis.timeline) {}

  [[nodiscard]] std::vector<TraceSuspect> suspects() const {
    std::vector<TraceSuspect> all;
    if (it_.lateness) all.push_back(of_lateness(*it_.lateness));
    if (it_.bottleneck)
      all.push_back(it_.bottleneck->kind == Bottleneck::Kind::link ? of_link(*it_.bottleneck)
                                                                   : of_cut(*it_.bottleneck));
    if (it_.network_cost > 0) all.push_back(of_network());
    for (TraceSuspect& each : all) {
      if (!each.suspect.gain) each.suspect.gain = it_.total / (it_.total - each.exposed);
    }
    if (it_.bottleneck && !it_.bottleneck->rival_cuts.empty() && !it_.is_foreseen)
      all.push_back(of_rival_cut(*it_.bottleneck));
    std::ranges::stable_sort(all, std::greater{}, &TraceSuspect::exposed);
    if (it_.failure) all.insert(all.begin(), of_failure(*it_.failure));
    return all;
  }

  [[nodiscard]] std::string headline(const std::vector<TraceSuspect>& suspects) const {
    if (it_.failure) return suspects.front().suspect.title + ".";
    std::string found;
    if (!suspects.empty()) {
      found =
          fmt::format("{}. That costs {:.0f}% of the time in calls.",
                      suspects.front().suspect.title, 100 * suspects.front().exposed / it_.total);
    }
    if (it_.verdict == Verdict::slow) return found;
    if (it_.verdict == Verdict::unknown)
      return found.empty() ? doubt() : fmt::format("{} {}", found, doubt());
    if (it_.simulated && it_.simulated->plan)
      return "The calls are about as fast as this cluster allows. " + found;
    if (!found.empty()) return "The calls lose less than a quarter of their time. " + found;
    if (timeline_.hosts.size() == 1)
      return "No rank is late, and on one host there is no link to be slow.";
    return it_.fabric ? "No rank is late, and the links are as fast as the cluster file says."
                      : "No rank is late, and no link is slower than the others.";
  }

  [[nodiscard]] std::string calls() const {
    std::string text =
        fmt::format("{} by {} on {}", it_.calls, counted(timeline_.trace->size, "rank"),
                    counted(timeline_.hosts.size(), "host"));
    if (it_.kinds.empty()) return text + ".";
    const explain::CallKind& main = it_.kinds.front();
    return fmt::format("{}, {} in all; {}{}, at {} each.", text, format_seconds(it_.total),
                       it_.kinds.size() > 1 ? "the most in " : "", report::describe(main),
                       format_seconds(main.seconds));
  }

  [[nodiscard]] std::string links() const {
    if (it_.reached <= 0) return "";
    const std::string seen =
        fmt::format("The best were seen to carry {} of payload", rate_text(it_.reached));
    return it_.fabric ? fmt::format("{}, of {} in the cluster file.", seen,
                                    rate_text(it_.fabric->usual_capacity()))
                      : seen + ".";
  }

  [[nodiscard]] std::string simulated() const {
    if (!it_.fabric || it_.kinds.empty()) return "";
    if (!it_.simulated)
      return "Not run: it needs a collective with all its ranks, on hosts with no `topology`.";
    const simulate::Outcome& outcome = it_.simulated->result.outcome;
    return fmt::format("{} for that call, limited by {}.", format_seconds(outcome.seconds),
                       describe_limit(it_.fabric->network(), outcome));
  }

  [[nodiscard]] std::string exposed() const {
    if (it_.exposed() <= 0) return "";
    return fmt::format("{} of the {} in calls.", format_seconds(it_.exposed()),
                       format_seconds(it_.total));
  }

  [[nodiscard]] std::string notes() const {
    std::vector<std::string> notes;
    if (!it_.missing.empty() && it_.verdict == Verdict::slow)
      notes.push_back(fmt::format("There is no trace of {}.", ranks_text(it_.missing)));
    if (timeline_.skew != 0) {
      notes.push_back(fmt::format("The clock of {} is about {} {}, which was allowed for.",
                                  timeline_.host_name(timeline_.skewed_rank),
                                  format_seconds(std::abs(timeline_.skew)),
                                  timeline_.skew > 0 ? "ahead" : "behind"));
    }
    if (const auto& odd = timeline_.trace->notes; !odd.empty())
      notes.push_back(odd.size() == 1
                          ? odd.front() + "."
                          : fmt::format("{}, as are {} more.", odd.front(), odd.size() - 1));
    return fmt::to_string(fmt::join(notes, " "));
  }

 private:
  [[nodiscard]] std::string doubt() const {
    switch (it_.doubt) {
      case Doubt::missing_ranks:
        return fmt::format(
            "There is no trace of {}, which may hold up the others. Give the files of all hosts.",
            ranks_text(it_.missing));
      case Doubt::short_messages:
        return "The messages are too short to show a link's rate. Trace larger calls, or add "
               "--cluster FILE.";
      case Doubt::no_yardstick:
        return "No link stands out, but these calls do not show what a link can carry. --cluster "
               "FILE would settle it.";
      case Doubt::one_way:
        return "No link is slower than the others, but a cut that all connections share would look "
               "the same. --cluster FILE would settle it.";
      case Doubt::no_collective:
        return "No link stands out. Most time is in receives, and the traces do not say how long "
               "those should wait.";
      case Doubt::unexplained:
        return "The calls take longer than simulated, yet no link stands out. Check the file's "
               "latency and overhead, the load on the processors, and TCP's congestion control.";
      default:
        return "The traces have no finished call.";
    }
  }

  [[nodiscard]] std::vector<std::string> host_names(const std::vector<int>& hosts) const {
    std::vector<std::string> names;
    names.reserve(hosts.size());
    for (const int host : hosts) names.push_back(timeline_.hosts[host]);
    return names;
  }

  [[nodiscard]] std::vector<std::string> hosts_of(const std::vector<int>& ranks) const {
    std::set<int> hosts;
    for (const int rank : ranks) hosts.insert(timeline_.host_of[rank]);
    hosts.erase(-1);
    return host_names({hosts.begin(), hosts.end()});
  }

  [[nodiscard]] TraceSuspect located(const std::vector<int>& hosts,
                                     const std::vector<int>& links) const {
    TraceSuspect made{.suspect = {}, .exposed = it_.bottleneck_cost, .hosts = host_names(hosts)};
    for (const int link : links) made.links.push_back(it_.fabric.value().network().name(link).all);
    return made;
  }

  static std::string some_links(const std::vector<std::string>& links) {
    const std::span named = std::span{links}.first(std::min(links.size(), kMaxLinksNamed));
    return fmt::format("{}{}", fmt::join(named, ", "),
                       named.size() < links.size()
                           ? fmt::format(" and {} more", links.size() - named.size())
                           : "");
  }

  [[nodiscard]] TraceSuspect of_lateness(const explain::Lateness& late) const {
    TraceSuspect made{{}, late.exposed, late.ranks, hosts_of(late.ranks)};
    const std::string when =
        fmt::format("in {} of {}", late.calls, counted(timeline_.meetings.size(), "call"));
    if (late.ranks.empty()) {
      made.suspect = {
          .cause = explain::Cause::uneven_arrival,
          .title = "The ranks arrive at uneven times",
          .evidence = fmt::format(
              "The last comes about {} after the usual one {}, and it is not always the same.",
              format_seconds(late.usual), when),
          .confirm = "Time the work between calls, and look for ranks that share a core.",
          .change = "Balance that work, or overlap it with started calls."};
      return made;
    }
    const bool is_one = late.ranks.size() == 1;
    made.suspect = {
        .cause = explain::Cause::late_rank,
        .title = fmt::format("{} on {} {} {} late", capitalised(ranks_text(late.ranks)),
                             folded(made.hosts), is_one ? "arrives" : "arrive",
                             format_seconds(late.usual)),
        .evidence = fmt::format(
            "{} that much longer between calls than the usual rank {}, while others wait.",
            is_one ? "It spends" : "They spend", when),
        .confirm = fmt::format(
            "Profile {} outside Ringway: its input, its share of the work, its processor.",
            ranks_text({late.ranks.front()})),
        .change = "Speed up or rebalance that work; a faster network would not help it."};
    return made;
  }

  [[nodiscard]] TraceSuspect of_link(const Bottleneck& found) const {
    TraceSuspect made = located(found.hosts, found.links);
    std::string title = fmt::format("The link{} of {} {} slow", made.hosts.size() > 1 ? "s" : "",
                                    folded(made.hosts), made.hosts.size() > 1 ? "are" : "is");
    const bool has_two_ends = found.is_ambiguous;
    if (!found.rival_cuts.empty() && !it_.is_foreseen)
      title = fmt::format("The link of {}, or one on its way, is slow", folded(made.hosts));
    if (has_two_ends)
      title = fmt::format("A link between {} and {} is slow", made.hosts[0], made.hosts[1]);
    std::string_view algorithm = found.slows_sending ? " outwards" : " inwards";
    if (found.slows_sending && found.slows_receiving) algorithm = has_two_ends ? "" : " each way";
    std::string evidence = fmt::format("It carries {}{} while ranks wait for it, against {}.",
                                       rate_text(found.rate), algorithm, rate_text(it_.usual));
    if (it_.is_foreseen) {
      evidence += fmt::format(" The cluster file has that too, at {}.",
                              it_.fabric.value().network().name(found.links.front()).all);
    } else if (!made.links.empty()) {
      evidence += fmt::format(" {} {}.", found.is_ambiguous ? "It is one of" : "That is",
                              some_links(made.links));
    } else if (found.is_ambiguous) {
      evidence += " These calls cannot tell either host's link from the path between them.";
    }
    made.suspect = {
        .cause = explain::Cause::traced_slow_link,
        .title = title,
        .evidence = evidence,
        .confirm =
            has_two_ends
                ? fmt::format(
                      "Run `ringway bench sendrecv` on {} and on {}, each with a third host.",
                      made.hosts[0], made.hosts[1])
                : fmt::format(
                      "On {}, `ethtool DEVICE` or `ibstat` shows the rate, and `tc qdisc` a limit.",
                      made.hosts.front()),
        .change = "Repair the link, or leave its host out."};
    return made;
  }

  [[nodiscard]] TraceSuspect of_rival_cut(const Bottleneck& found) const {
    TraceSuspect made = located({}, found.rival_cuts);
    made.suspect = {.cause = explain::Cause::shared_cut,
                    .title = fmt::format("Or a shared cut at {}", some_links(made.links)),
                    .evidence = "The slow connections cross it, and no fast one does.",
                    .confirm = std::string(kAskTheSwitch)};
    return made;
  }

  [[nodiscard]] TraceSuspect of_cut(const Bottleneck& found) const {
    TraceSuspect made = located(found.hosts, found.links);
    std::vector<std::string> groups;
    groups.reserve(found.groups.size());
    for (const auto& group : found.groups) groups.push_back(folded(host_names(group)));
    std::vector<std::string> ways;
    ways.reserve(found.ways.size());
    for (const auto& [from, to] : found.ways)
      ways.push_back(fmt::format("{} -> {}", timeline_.hosts[from], timeline_.hosts[to]));
    std::string place = groups.empty()
                            ? fmt::format("on the way of {}", some_links(ways))
                            : shortened(fmt::format("between {}", fmt::join(groups, " and ")),
                                        2 * kMaxRankListLength);
    if (!made.links.empty()) place = "at " + made.links.front();
    made.suspect = {
        .cause = explain::Cause::shared_cut,
        .title = fmt::format("A shared cut {} is the limit", place),
        .evidence = fmt::format("{} slow, and no one host explains it: their hosts' links carry {} "
                                "meanwhile, against {}.",
                                found.connections == 1
                                    ? "1 connection is"
                                    : fmt::format("{} connections are", found.connections),
                                rate_text(found.rate), rate_text(it_.usual)),
        .confirm = "--cluster FILE names the link; its switch's counters then show who fills it.",
        .change =
            "Order the hosts by switch (`ringway plan`), move other traffic, or add uplinks."};
    if (made.links.empty()) return made;
    explain::Suspect& suspect = made.suspect;
    const double capacity = it_.fabric.value().network().capacity(found.links.front());
    suspect.evidence =
        fmt::format("{} slow across it, and the job gets about {} of its {}.",
                    found.connections == 1 ? "1 connection is"
                                           : fmt::format("{} connections are", found.connections),
                    rate_text(std::min(found.throughput, capacity)), rate_text(capacity));
    if (made.links.size() > 1)
      suspect.evidence += fmt::format(" {} {}.", it_.is_foreseen ? "As full:" : "As likely:",
                                      some_links({made.links.begin() + 1, made.links.end()}));
    suspect.confirm = kAskTheSwitch;
    if (it_.simulated && it_.simulated->plan) {
      advise(suspect, *it_.simulated, *it_.simulated->plan);
    } else if (found.throughput < explain::kSlowFraction * capacity) {
      suspect.change = "Repair the link, or move the traffic that the cluster file does not list.";
    }
    return made;
  }

  void advise(explain::Suspect& suspect, const explain::Simulated& simulated,
              const plan::Plan& plan) const {
    const simulate::Outcome& given = simulated.result.outcome;
    const auto other = std::ranges::find(given.users, false, &simulate::LinkUser::is_own);
    suspect.evidence += other == given.users.end()
                            ? " The simulator expects that."
                            : fmt::format(" The simulator expects that, beside {}.", other->name);
    suspect.confirm.clear();
    suspect.change = other == given.users.end()
                         ? "Add uplinks; another order of the hosts would gain little."
                         : fmt::format("Move {}, or add uplinks.", other->name);
    const double gain =
        std::min(given.seconds, it_.kinds.front().seconds) / plan.best.outcome.seconds;
    if (gain * explain::kSlowFraction < 1) return;
    suspect.change = fmt::format(
        "Set RINGWAY_CLUSTER={}, which runs it by {} in the order {}.",
        it_.fabric.value().network().cluster().name, name_of(plan.best.algorithm),
        shortened(
            fold_names(report::host_names(it_.fabric.value().network().cluster(), plan.order)),
            kMaxRankListLength));
    suspect.gain =
        it_.total / (it_.total - (std::min(it_.kinds.front().total, it_.total) * (1 - (1 / gain))));
  }

  [[nodiscard]] TraceSuspect of_network() const {
    return {
        {.cause = explain::Cause::slow_network,
         .title = "All links are slower than the cluster file says",
         .evidence =
             fmt::format("Even under one switch, hosts exchange about {} of {}.",
                         rate_text(it_.usual), rate_text(it_.fabric.value().usual_capacity())),
         .confirm = "`iperf3` between two hosts tells a slow network from a busy processor or a "
                    "wrong file.",
         .change =
             "Choose the fast interface with RINGWAY_INTERFACES, or raise RINGWAY_CONNECTIONS."},
        it_.network_cost};
  }

  [[nodiscard]] TraceSuspect of_failure(const explain::FailedCall& failure) const {
    const std::vector<int>& ranks = failure.odd.empty() ? failure.absent : failure.odd;
    std::string title =
        fmt::format("Call {}, {} of {}, failed after {}", failure.call->sequence,
                    name_of_call(failure.call->collective), format_amount(failure.call->bytes),
                    format_seconds(failure.seconds));
    std::string evidence = "The traces do not show why.";
    if (!failure.odd.empty()) {
      title += fmt::format(": {} made another call", ranks_text(ranks));
      evidence = "All ranks must make the same call with the same size.";
    } else if (!ranks.empty()) {
      title += fmt::format(", with no trace of {} in it", ranks_text(ranks));
      evidence =
          "A rank that was killed or never came leaves none, and neither does a missing file.";
    }
    return {{.cause = explain::Cause::failed_call,
             .title = title,
             .evidence = evidence,
             .confirm = "The job's error message names the rank at fault and the cause."},
            0,
            ranks,
            hosts_of(ranks)};
  }

  const TraceDiagnosis& it_;
  const explain::Timeline& timeline_;
};

}  // namespace

TraceWording::TraceWording(const TraceDiagnosis& diagnosis) {
  const Writer writer(diagnosis);
  suspects = writer.suspects();
  headline = writer.headline(suspects);
  facts = {{"Calls", writer.calls()},
           {"Links", writer.links()},
           {"Simulated", writer.simulated()},
           {"Exposed", writer.exposed()},
           {"Note", writer.notes()}};
}

std::string describe(const explain::CallKind& kind) {
  const std::string size = kind.collective == Collective::barrier
                               ? ""
                               : fmt::format(" of {}", format_amount(kind.bytes));
  return fmt::format("{}{} by {}", name_of_call(kind.collective), size, kind.algorithm);
}

}  // namespace ringway::report

#include "explain/pairs/cells.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/errors.hpp"
#include "base/host_list.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "tables/number_text.hpp"

namespace ringway::explain {
namespace {

constexpr std::size_t kMaxCellLength = 600;
constexpr std::string_view kDigits = "0123456789";

bool is_letter(char letter) { return std::isalpha(static_cast<unsigned char>(letter)) != 0; }
bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_upper(char letter) { return letter >= 'A' && letter <= 'Z'; }
bool is_lower(char letter) { return letter >= 'a' && letter <= 'z'; }

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view known) {
    return known.ends_with('*') ? word.starts_with(known.substr(0, known.size() - 1))
                                : word == known;
  });
}

std::optional<Unit> parse_time_unit(const std::string& lower) {
  if (is_among(lower, {"ns", "nsec*", "nanosec*"})) return Unit{"ns", 1e-9, true};
  if (is_among(lower, {"us", "usec*", "\u00b5s*", "\u03bcs*", "microsec*"}))
    return Unit{"us", 1e-6, true};
  if (is_among(lower, {"ms", "msec*", "millisec*"})) return Unit{"ms", 1e-3, true};
  if (is_among(lower, {"s", "sec", "secs", "seconds"})) return Unit{"s", 1, true};
  return std::nullopt;
}

/// Only ratios matter here, so a unit that could be bits or bytes is taken, and shown as written.
std::optional<Unit> parse_rate_unit(std::string_view word, const std::string& lower) {
  const std::size_t power = std::string_view("kmgt").find(lower.front());
  if (power == std::string_view::npos || lower.size() < 3) return std::nullopt;
  const bool is_binary = lower[1] == 'i';
  const std::size_t letter = is_binary ? 2 : 1;
  std::string_view rest = std::string_view(lower).substr(letter);
  const bool says_bits = rest.starts_with("bit");
  const bool says_bytes = rest.starts_with("byte");
  if (!rest.starts_with('b')) return std::nullopt;
  rest.remove_prefix(says_bytes ? 4 : 1 + (says_bits ? 2 : 0));
  if (!is_among(rest, {"s", "ps", "/s", "/sec", "s/s", "s/sec"})) return std::nullopt;
  const bool is_bits =
      says_bits || (!says_bytes && word[letter] == 'b' && (is_upper(word[0]) || rest == "ps"));
  return Unit{
      rest == "s" ? fmt::format("{}/s", word.substr(0, word.size() - 1)) : std::string(word),
      std::pow(is_binary ? 1024 : 1000, power + 1) / (is_bits ? 8 : 1)};
}

std::string shape_of(std::string_view name) {
  std::string shape;
  for (const char letter : lower_case(name)) {
    if (!is_digit(letter) || !shape.ends_with('#')) shape += is_digit(letter) ? '#' : letter;
  }
  return shape;
}

/// Cuts "peakBusBw2" into "peak", "bus" and "bw".
std::vector<std::string> words_in(std::string_view text) {
  std::string spaced;
  for (char before = ' '; const char letter : text) {
    if (is_lower(before) && is_upper(letter)) spaced += ' ';
    spaced += is_letter(letter) ? letter : ' ';
    before = letter;
  }
  return split(lower_case(spaced), " ");
}

}  // namespace

std::optional<Unit> parse_unit(std::string_view word) {
  if (word.empty()) return std::nullopt;
  const std::string lower = lower_case(word);
  const auto time = parse_time_unit(lower);
  return time ? time : parse_rate_unit(word, lower);
}

std::optional<Amount> parse_amount(std::string_view cell, char decimal_mark) {
  if (cell.starts_with('~')) cell.remove_prefix(1);
  if (cell.empty() || is_letter(cell.front())) return std::nullopt;
  const std::size_t end = cell.find_last_of(kDigits) + 1;
  std::string_view rest = trimmed(cell.substr(end));
  if (rest.starts_with("\u00a0")) rest.remove_prefix(2);
  const std::optional<Unit> unit = parse_unit(rest);
  const auto value = tables::parse_number(unit ? cell.substr(0, end) : cell, decimal_mark);
  if (!value || !(std::abs(*value) < 1e30)) return std::nullopt;
  return Amount{*value, unit.value_or(Unit{})};
}

bool is_amount(std::string_view cell) { return parse_amount(cell, '.') || parse_amount(cell, ','); }

bool is_failure(std::string_view cell) {
  return std::ranges::any_of(words_in(cell.substr(0, kMaxCellLength)), [](const std::string& word) {
    return is_among(word, {"fail*", "err", "error", "timeout", "timed", "hang*", "hung", "crash*",
                           "abort*", "killed", "unreachable", "dnf", "oom"});
  });
}

bool is_blank(std::string_view cell) {
  return tables::is_missing(cell) ||
         is_among(lower_case(cell), {"x", "\u2013", "\\", "self", "skip*", "missing"});
}

bool is_host(std::string_view cell) {
  const auto is_plain = [](char it) { return is_letter(it) || is_digit(it); };
  return !cell.empty() && cell.size() < 256 && is_plain(cell.front()) && is_plain(cell.back()) &&
         std::ranges::all_of(
             cell,
             [&](char it) {
               return is_plain(it) || it == '-' || it == '_' || it == '.' || it == ':';
             });
}

std::vector<std::string> hosts_in(std::string_view cell) {
  if (is_host(cell) && cell.find("--") == std::string_view::npos) return {std::string(cell)};
  if (cell.size() > kMaxCellLength) return {};
  if (cell.size() > 2 && cell.starts_with('[') && cell.ends_with(']'))
    cell = cell.substr(1, cell.size() - 2);
  std::string list(cell);
  for (const std::string_view joint :
       {"\u2194", "\u2192", "\u21d4", "\u2013", "\u2014", "<->", "<=>", "<-->", "-->", "->", "<-",
        "=>", "--", " - ", " and ", " to ", " vs ", " with ", " x "}) {
    for (std::size_t at = 0; (at = list.find(joint, at)) != std::string::npos;)
      list.replace(at, joint.size(), 1, ',');
  }
  std::ranges::replace_if(
      list,
      [](char it) { return std::string_view("<>+&/|(){}'\"").find(it) != std::string_view::npos; },
      ',');
  try {
    std::vector<std::string> names = expand_names(list);
    if (std::ranges::all_of(names, is_host)) return names;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // It is no list of hosts.
  }
  return {};
}

std::vector<std::string> pair_in(std::string_view cell) {
  std::vector<std::string> hosts = hosts_in(cell);
  if (hosts.size() != 1) return hosts;
  const std::string& both = hosts.front();
  const auto cut = [&](std::size_t at) {
    return std::vector{both.substr(0, at), both.substr(at + 1)};
  };
  for (const char joint : {':', '_', '-'}) {
    std::vector<std::size_t> places;
    for (std::size_t at = 0; (at = both.find(joint, at + 1)) != std::string::npos;)
      places.push_back(at);
    if (places.size() % 2 == 0) continue;
    std::vector<std::string> halves = cut(places[places.size() / 2]);
    const auto has = [](const std::string& name, auto kind) {
      return std::ranges::any_of(name, kind);
    };
    if (has(halves[0], is_letter) == has(halves[1], is_letter) &&
        has(halves[0], is_digit) == has(halves[1], is_digit)) {
      return halves;
    }
  }
  return hosts;
}

bool are_alike(std::string_view left, std::string_view right) {
  return shape_of(left) == shape_of(right);
}

Heading::Heading(std::string_view text)
    : text_(printable(trimmed(text))), words_(words_in(text.substr(0, kMaxCellLength))) {
  std::string spelt(text.substr(0, kMaxCellLength));
  for (const std::string_view per : {"_per_s", " per s", "_s"}) {
    const std::size_t at = lower_case(spelt).rfind(fmt::format("b{}", per));
    if (at != std::string::npos) spelt.replace(at + 1, per.size(), "/s");
  }
  for (const std::string& word : split(spelt, " _()[],;:|\t")) {
    const auto unit = parse_unit(word);
    if (unit && (unit_.name.empty() || !unit->is_time)) unit_ = *unit;
  }
  const bool says_rate = has({"bw", "busbw", "algbw", "bandwidth", "throughput"});
  if (unit_.is_time && says_rate) unit_ = {};
  if (unit_.name.empty() && !says_rate)
    unit_.is_time = has({"time", "lat", "latenc*", "duration", "elapsed", "rtt", "runtime"});
}

bool Heading::has(std::initializer_list<std::string_view> words) const {
  return std::ranges::any_of(words_,
                             [&](const std::string& word) { return is_among(word, words); });
}

int Heading::merit() const {
  if (has({"std*", "dev", "deviation", "expected", "threshold", "ratio", "percent", "pct", "start",
           "end"}))
    return -1;
  int merit = 0;
  if (has({"result", "value", "score", "avg", "average", "mean", "median"})) merit = 1;
  if (unit_.is_time) merit = 2;
  if (has({"bw", "algbw", "bandwidth", "throughput", "speed", "rate"}) ||
      (!unit_.name.empty() && !unit_.is_time)) {
    merit = has({"alg*"}) ? 3 : 4;
  }
  if (has({"bus", "busbw"})) merit = 5;
  if (merit == 0) return names_setting() || names_aside() || names_hosts() ? -1 : 0;
  // A sweep's peak is what its links allow; its mean also depends on the sizes.
  const bool is_best = !unit_.is_time && has({"peak", "max"});
  return (3 * merit) + (is_best ? 1 : 0) - (has({"min", "max"}) && !is_best ? 1 : 0);
}

bool Heading::names_hosts() const {
  return has({"node*",   "host*",  "pair*", "src",      "source", "dst",   "dest*",  "target",
              "server*", "client", "peer*", "machine*", "from",   "to",    "sender", "receiver",
              "left",    "right",  "a",     "b",        "local",  "remote"}) &&
         !has({"num", "count", "per", "gpu", "gpus", "port", "nic", "rack", "switch", "leaf"});
}

bool Heading::names_setting() const {
  return has({"test*",  "bench*", "coll*", "op",   "operation", "gpu",    "gpus", "ngpus",
              "g",      "ranks",  "ppn",   "np",   "size",      "bytes",  "algo", "algorithm",
              "proto*", "type",   "dtype", "mode", "metric",    "config*"}) &&
         !names_aside();
}

bool Heading::names_collective() const {
  return has({"allreduce", "reduce*", "allgather", "gather", "alltoall*", "sendrecv", "broadcast",
              "scatter", "perf", "osu", "iperf", "write", "read"});
}

bool Heading::names_aside() const {
  return has({"run",   "rep",   "repeat*",  "iter*",   "trial",     "attempt", "round", "id",
              "index", "no",    "job*",     "date",    "timestamp", "file*",   "log",   "status",
              "state", "note*", "comment*", "remark*", "verdict",   "unit*",   "wrong", "errors"});
}

}  // namespace ringway::explain

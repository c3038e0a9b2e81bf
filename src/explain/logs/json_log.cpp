// The JSON of `ringway bench --json` and of nccl-tests' -J.
#include <nlohmann/json.hpp>

#include "base/errors.hpp"
#include "explain/logs/log.hpp"
#include "explain/scan.hpp"

namespace ringway::explain {
namespace {

using nlohmann::json;

constexpr int kDeepest = 32;

/// nccl-tests writes some numbers, and a root's padding, as text.
double number_at(const json& object, const char* key) {
  const json& value = object.at(key);
  const double number =
      (value.is_string() ? json::parse(value.get<std::string>()) : value).get<double>();
  if (!is_within(number, -1, 1e18)) throw_invalid("'{}' is out of range", key);
  return number;
}

std::size_t count_at(const json& object, const char* key) {
  return static_cast<std::size_t>(std::max(0.0, number_at(object, key)));
}

int small_at(const json& object, const char* key) {
  return object.contains(key)
             ? static_cast<int>(std::min<double>(number_at(object, key), kMaxRanks))
             : 0;
}

std::string text_at(const json& object, const char* key) {
  return printable(trimmed(object.value(key, "")));
}

struct Keys {
  const char *bytes, *op, *time, *algbw, *busbw, *wrong;
  double seconds;  ///< In a unit of the time.
};
constexpr Keys kRingway{"bytes", "op", "seconds", "algbw", "busbw", "wrong", 1};
constexpr Keys kNcclTests{"size", "redop", "time", "alg_bw", "bus_bw", "nwrong", 1e-6};

Row::Half half_of(const json& half, const Keys& keys, std::size_t bytes) {
  Row::Half made{0, number_at(half, keys.algbw), number_at(half, keys.busbw)};
  made.seconds = half.contains(keys.time) ? number_at(half, keys.time) * keys.seconds
                                          : static_cast<double>(bytes) / made.algbw / 1e9;
  if (bytes > 0 && !is_within(made.seconds, 1e-15, 1e9)) throw_invalid("it has no time");
  if (half.value(keys.wrong, json()).is_number()) made.wrong = number_at(half, keys.wrong);
  return made;
}

Row row_of(const json& result, const Keys& keys) {
  Row row{.bytes = count_at(result, keys.bytes),
          .count = count_at(result, "count"),
          .type = text_at(result, "type"),
          .op = text_at(result, keys.op)};
  if (result.contains("root")) row.root = small_at(result, "root");
  const auto has_half = [&](const char* key) { return result.value(key, json()).is_object(); };
  if (has_half("in_place")) row.in_place = half_of(result["in_place"], keys, row.bytes);
  if (has_half("out_of_place") || result.contains(keys.busbw)) {
    row.first =
        half_of(has_half("out_of_place") ? result["out_of_place"] : result, keys, row.bytes);
  } else if (row.in_place) {
    row.first = *row.in_place;
  } else {
    throw_invalid("it has no figures");
  }
  return row;
}

Run ringway_run(const json& whole) {
  Run run{.program = text_at(whole, "collective"),
          .software = "Ringway " + text_at(whole, "version"),
          .is_ringway = text_at(whole, "buffers") != "cuda",
          .transport = text_at(whole, "transport"),
          .algorithm = excerpt(whole.value("algorithm", ""))};
  for (const json& rank : whole.at("placement"))
    run.ranks[small_at(rank, "rank")] = {text_at(rank, "host")};
  return run;
}

Run nccl_tests_run(const json& whole) {
  Run run{.software = software_in(fmt::format("nccl-library={}", small_at(whole, "nccl_version")))};
  const json config = whole.value("config", json::object());
  run.gpus_per_thread = std::max(1, small_at(config, "ngpus"));
  for (const json& argument : whole.value("args", json::array())) {
    const std::string word = argument.get<std::string>();
    if (run.program.empty() && has(word, "_perf"))
      run.program =
          word.substr(0, word.find("_perf")).substr(word.rfind('/', word.find("_perf")) + 1);
  }
  for (const json& device : config.value("devices", whole.value("devices", json::array()))) {
    run.ranks[small_at(device, "rank")] = {text_at(device, "hostname"), small_at(device, "group"),
                                           std::min(small_at(device, "device"), 255)};
    run.gpu = text_at(device, "device_info");
  }
  return run;
}

void read_run(Log& log, const json& whole) {
  const bool is_ringway = whole.contains("placement");
  log.runs.push_back(is_ringway ? ringway_run(whole) : nccl_tests_run(whole));
  for (std::size_t number = 1; const json& result : whole.at("results")) {
    try {
      Row row = row_of(result, is_ringway ? kRingway : kNcclTests);
      row.line = number;
      add_row(log, std::move(row), false);
    } catch (const std::exception& error) {
      log.unread.push_back({log.input, number, excerpt(result.dump()), error.what()});
    }
    ++number;
  }
}

}  // namespace

std::optional<Log> read_json_log(const std::string& input, std::string_view text) {
  if (!trimmed(text).starts_with('{') || !after(text, "{").starts_with('"')) return std::nullopt;
  // A line of a container's log is a JSON object too.
  if (!has(text, "\"results\"")) return std::nullopt;
  Log log{.input = input, .is_recognised = true};
  try {
    read_run(log, json::parse(text, [](int depth, json::parse_event_t, json&) {
               if (depth > kDeepest) throw_invalid("it is nested over {} deep", kDeepest);
               return true;
             }));
  } catch (const json::exception& error) {
    throw_invalid("it is not the JSON of nccl-tests or of ringway bench: {}",
                  excerpt(after(error.what(), "] ")));
  }
  return log;
}

}  // namespace ringway::explain

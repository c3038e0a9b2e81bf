// Reads watch.json, in which `ringway.torch.watch` saves the state and the stack of each rank.
#include <array>
#include <utility>

#include "base/errors.hpp"
#include "base/units.hpp"
#include "explain/hangs/frames.hpp"
#include "explain/hangs/read.hpp"
#include "explain/scan.hpp"

namespace ringway::explain::hangs {
namespace {

constexpr int kWatchFileVersion = 1;

Life life_named(std::string_view state) {
  constexpr auto kStates = std::to_array<std::pair<std::string_view, Life>>({
      {"running", Life::running},
      {"holds-gil", Life::holds_gil},
      {"stopped", Life::stopped},
      {"ended", Life::ended},
      {"unresponsive", Life::unresponsive},
  });
  const auto* const found =
      std::ranges::find(kStates, state, [](const auto& entry) { return entry.first; });
  return found == kStates.end() ? Life::unknown : found->second;
}

}  // namespace

bool is_watch_file(std::string_view text) {
  const std::string_view head = trimmed(text.substr(0, kKiB));
  return head.starts_with('{') && has(head, "\"ringway-watch\"");
}

bool read_watch_file(const InputFile& file, Input& input, std::vector<UnreadLine>& /*unread*/) {
  Document document;
  const auto values = document.parse_json(file.text);
  if (!values) throw_invalid("the watchers' file is cut off");
  const std::int64_t version =
      document.integer(document.member(values->front(), "version")).value_or(0);
  if (version != kWatchFileVersion) {
    throw_invalid("the watchers' file has version {}, but this Ringway reads only version {}",
                  version, kWatchFileVersion);
  }
  if (!input.watched.empty())
    throw_invalid("this is the evidence of a second hang; give one hang's folder at a time");
  for (const Value& entry : document.list(document.member(values->front(), "ranks"))) {
    const std::int64_t rank = document.integer(document.member(entry, "rank")).value_or(kUnknown);
    if (rank < 0 || rank >= kMaxRanks)
      throw_invalid("a rank in the watchers' file is missing or not below {}", kMaxRanks);
    input.watched[static_cast<int>(rank)] = {
        printable(document.text(document.member(entry, "host"))),
        life_named(document.text(document.member(entry, "state"))),
        user_source(document, document.member(entry, "frames"), input.texts)};
  }
  return true;
}

}  // namespace ringway::explain::hangs

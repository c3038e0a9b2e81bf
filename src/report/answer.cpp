#include "report/answer.hpp"

#include <array>

#include <fmt/format.h>

#include "report/prose.hpp"

namespace ringway {

using explain::Suspect;
using explain::Verdict;

std::string verdict_name(Verdict verdict) {
  return std::array{"healthy", "unknown", "slow"}.at(static_cast<std::size_t>(verdict));
}

std::string verdict_lines(Verdict verdict, const std::string& sentence) {
  return wrapped(sentence, std::array{"HEALTHY: ", "UNKNOWN: ", "SLOW: "}.at(
                               static_cast<std::size_t>(verdict)));
}

std::string labelled(std::string_view label, const std::string& text) {
  return text.empty() ? "" : wrapped(text, fmt::format("{:<11}", label));
}

std::string suspects_text(const std::vector<Suspect>& suspects, std::size_t in_full) {
  std::string text;
  for (std::size_t index = 0; const Suspect& suspect : suspects) {
    const bool is_whole = index++ < in_full;
    text += wrapped(fmt::format("{}{}. {}", suspect.title, suspect.is_proven ? " (proven)" : "",
                                is_whole ? suspect.evidence : ""),
                    fmt::format("{}. ", index));
    if (!is_whole) continue;
    text += labelled("   log", suspect.quote) + labelled("   check", suspect.confirm) +
            labelled("   change",
                     suspect.change +
                         (suspect.gain ? fmt::format(" Gain: {:.1f}x.", *suspect.gain) : ""));
  }
  return text;
}

Json suspects_json(const std::vector<Suspect>& suspects) {
  Json list = Json::array();
  for (const Suspect& suspect : suspects) {
    list.push_back({{"cause", suspect.cause},
                    {"title", suspect.title},
                    {"proven", suspect.is_proven},
                    {"evidence", suspect.evidence},
                    {"quote", suspect.quote},
                    {"confirm", suspect.confirm},
                    {"change", suspect.change},
                    {"gain", suspect.gain ? Json(*suspect.gain) : Json()}});
  }
  return list;
}

}  // namespace ringway

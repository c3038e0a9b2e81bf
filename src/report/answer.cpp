#include "report/answer.hpp"

#include <array>

#include <fmt/format.h>

#include "report/text/prose.hpp"

namespace ringway::report {

using explain::Suspect;
using explain::Verdict;

namespace {

std::string gain_of(const Suspect& suspect) {
  return suspect.gain ? fmt::format("{:.{}f}x", *suspect.gain, *suspect.gain < 10 ? 1 : 0) : "";
}

}  // namespace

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
    const bool is_whole = index++ < in_full || suspect.confirm.empty();
    text += wrapped(fmt::format("{}{}. {}", suspect.title, suspect.is_proven ? " (proven)" : "",
                                suspect.evidence),
                    fmt::format("{}. ", index));
    text += labelled("   log", suspect.quote);
    if (!suspect.is_proven || suspect.quote.empty()) text += labelled("   check", suspect.confirm);
    if (!is_whole && !suspect.is_proven) continue;
    text += labelled("   change",
                     suspect.gain ? fmt::format("{} Gain: {}.", suspect.change, gain_of(suspect))
                                  : suspect.change);
  }
  return text;
}

Json suspects_json(const std::vector<Suspect>& suspects) {
  Json list = Json::array();
  for (const Suspect& suspect : suspects) {
    list.push_back({{"cause", explain::cause_info(suspect.cause).name},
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

void draw_suspects(html::Page& page, const std::vector<Suspect>& suspects) {
  for (const Suspect& suspect : suspects) {
    page.callout({suspect.title + (suspect.is_proven ? " (proven)" : ""), suspect.evidence,
                  suspect.quote, suspect.confirm, suspect.change, gain_of(suspect),
                  suspect.is_proven ? html::Tone::bad : html::Tone::neutral});
  }
}

html::Tone tone_of(Verdict verdict) {
  using enum html::Tone;
  return std::array{good, unknown, bad}.at(static_cast<std::size_t>(verdict));
}

}  // namespace ringway::report

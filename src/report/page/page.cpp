#include "report/page/page.hpp"

#include <sodium.h>

#include <algorithm>
#include <array>

#include "report/outcome.hpp"
#include "report/page/assets.hpp"
#include "report/page/blocks.hpp"
#include "report/page/fabric_figure.hpp"

namespace ringway::report::page {
namespace {

/// With more sections that have a tone, a page gets an index.
constexpr int kMaxUnfolded = 3;

const char* class_of(std::optional<Tone> tone) {
  static constexpr std::array kClasses{"neutral", "good", "bad", "unknown"};
  return kClasses.at(static_cast<int>(tone.value_or(Tone::neutral)));
}

/// An element, unless it would be empty.
Markup element(std::string_view name, std::string_view text) {
  return text.empty() ? Markup{} : markup("<{0}>{1}</{0}>", name, text);
}

Markup definitions(std::string_view style, const std::vector<Fact>& facts) {
  Markup entries;
  for (const auto& [name, value] : facts) {
    if (!value.empty()) entries += markup("<div><dt>{}</dt><dd>{}</dd></div>", name, value);
  }
  return entries.html.empty() ? entries : markup(R"(<dl class="{}">{}</dl>)", style, entries);
}

/// Nothing is fetched, and no script runs but the one with this digest.
Markup policy(std::string_view script) {
  Markup rules{
      "default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'unsafe-inline'"};
  if (script.empty()) return rules;
  std::array<unsigned char, crypto_hash_sha256_BYTES> digest{};
  crypto_hash_sha256(digest.data(), reinterpret_cast<const unsigned char*>(script.data()),
                     script.size());
  std::array<char,
             sodium_base64_ENCODED_LEN(crypto_hash_sha256_BYTES, sodium_base64_VARIANT_ORIGINAL)>
      base64{};
  sodium_bin2base64(base64.data(), base64.size(), digest.data(), digest.size(),
                    sodium_base64_VARIANT_ORIGINAL);
  return markup("{}; script-src 'sha256-{}'", rules, base64.data());
}

}  // namespace

Page::Page(std::string title, Verdict verdict)
    : title_(std::move(title)), verdict_(std::move(verdict)) {}

void Page::section(std::string title, std::optional<Tone> tone, std::string note) {
  sections_.push_back({std::move(title), tone, std::move(note)});
}

void Page::add(const Markup& block) {
  if (!block.html.empty())
    (sections_.empty() ? lead_ : sections_.back().blocks) += markup("{}\n", block);
}

void Page::heading(std::string_view text) { add(element("h3", text)); }
void Page::paragraph(std::string_view text) { add(element("p", text)); }
void Page::verbatim(std::string_view text) { add(element("pre", text)); }
void Page::key_figures(const std::vector<Fact>& figures) { add(definitions("figures", figures)); }
void Page::facts(const std::vector<Fact>& facts) { add(definitions("facts", facts)); }
void Page::table(const Rows& rows, std::string_view alignments) { add(table_of(rows, alignments)); }
void Page::curves(const std::vector<Chart>& charts) { add(draw_charts(charts)); }
void Page::timeline(const Timeline& timeline) { add(draw_timeline(timeline)); }

void Page::list(const std::vector<std::string>& items) {
  Markup entries;
  for (const std::string& item : items) entries += element("li", item);
  if (!entries.html.empty()) add(markup("<ul>{}</ul>", entries));
}

void Page::finding(const Finding& finding) {
  Markup entries;
  const auto add_entry = [&](std::string_view name, const Markup& value) {
    if (!value.html.empty()) entries += markup("<div><dt>{}</dt><dd>{}</dd></div>", name, value);
  };
  add_entry("In the log", element("pre", finding.quote));
  add_entry("To confirm", element("pre", finding.command));
  add_entry("Change", markup("{}", finding.change));
  add_entry("Gain", element("strong", finding.gain));
  add(markup(R"(<article class="finding {}"><h4>{}</h4>{}<dl class="facts">{}</dl></article>)",
             class_of(finding.tone), finding.title, element("p", finding.evidence), entries));
}

void Page::phases(const simulate::Outcome& outcome) {
  Timeline phases{.kinds = {"bandwidth", "latency"}};
  double time = 0;
  for (std::size_t phase = 0; const auto [latency, bandwidth] : outcome.phases) {
    const char* const name = kPhaseNames.at(phase++);
    const double end = time + latency + bandwidth;
    if (end <= time) continue;
    phases.lanes.push_back({name,
                            {{time, time + latency, "latency"}, {time + latency, end, "bandwidth"}},
                            format_seconds(latency + bandwidth)});
    time = end;
  }
  timeline(phases);
  if (time > 0)
    add(markup(R"(<p class="aside">Summed along the chain of messages that ends last.</p>)"));
}

void Page::fabric(const simulate::Network& network, const plan::Job& job,
                  const simulate::Outcome& outcome) {
  add(draw_fabric(network, job, outcome));
}

Markup Page::body() const {
  const bool are_many = std::ranges::count_if(sections_, [](const Section& section) {
                          return section.tone.has_value();
                        }) > kMaxUnfolded;
  Markup index;
  Markup sections;
  bool has_had_tone = false;
  for (int number = 0; const auto& [title, tone, note, blocks] : sections_) {
    if (blocks.html.empty() && !tone) continue;
    const bool is_folded = are_many && tone && has_had_tone && tone != Tone::bad;
    has_had_tone = has_had_tone || tone;
    index += markup(R"(<li class="{}"><a href="#s{}">{}</a>{}</li>)", class_of(tone), ++number,
                    title, element("small", note));
    // A link to the inside of a folded section opens it.
    sections += markup(R"(<details class="section {}"{}><summary><h2>{}</h2>{}</summary>)"
                       R"(<div id="s{}">{}</div></details>)"
                       "\n",
                       class_of(tone), is_folded ? "" : " open", title, element("small", note),
                       number, blocks);
  }
  return markup(R"(<header><h1>{}</h1><div class="verdict {}"><strong>{}</strong>{}</div></header>)"
                "\n<main>{}{}\n{}</main>",
                title_, class_of(verdict_.tone), verdict_.headline, element("p", verdict_.detail),
                lead_, are_many ? markup("<nav><ol>{}</ol></nav>", index) : Markup{}, sections);
}

std::string Page::html(std::string_view script) const {
  return markup(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{} - Ringway</title>
<style>{}</style>
</head>
<body>
{}
<footer>Made by Ringway</footer>{}
</body>
</html>
)",
                policy(script), title_, Markup{std::string(kStyleSheet)}, body(),
                Markup{script.empty() ? "" : fmt::format("<script>{}</script>", script)})
      .html;
}

}  // namespace ringway::report::page

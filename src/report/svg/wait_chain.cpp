#include "report/svg/wait_chain.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace ringway::report::svg {
namespace {

using html::Markup;
using html::markup;

constexpr std::size_t kMaxChainBoxes = 24;
// Each box has a row of its own, and is indented by its depth, so a long chain stays narrow.
constexpr int kChainBoxWidth = 340;
constexpr int kChainBoxHeight = 54;
constexpr int kChainRowHeight = 64;
constexpr int kChainIndent = 36;
constexpr std::size_t kMaxTitleLetters = 38;
constexpr std::size_t kMaxLineLetters = 50;

class ChainDrawing {
 public:
  explicit ChainDrawing(const std::vector<ChainBox>& boxes)
      : boxes_(boxes), shown_(static_cast<int>(std::min(boxes.size(), kMaxChainBoxes))) {
    draw_children(-1, 0, 0);
  }

  [[nodiscard]] Markup figure() const {
    const int width = (deepest_ * kChainIndent) + kChainBoxWidth;
    Markup note;
    if (std::cmp_less(shown_, boxes_.size()))
      note = markup(R"(<p class="aside">{} of {} boxes are shown.</p>)", shown_, boxes_.size());
    return markup(
        R"(<figure><figcaption>Each arrow points to the ranks that are waited for</figcaption>)"
        R"(<div class="scrolls"><svg class="map chain" style="--width:{0}px" viewBox="-2 -2 {0} {1}">)"
        "{2}</svg></div>{3}</figure>",
        width + 4, rows_ * kChainRowHeight, shapes_, note);
  }

 private:
  void draw_children(int parent, int depth, int parent_top) {
    for (int index = 0; index < shown_; ++index) {
      const ChainBox& box = boxes_[index];
      if (box.parent != parent) continue;
      const int left = depth * kChainIndent;
      const int top = rows_++ * kChainRowHeight;
      deepest_ = std::max(deepest_, depth);
      if (parent >= 0) {
        shapes_ += markup(
            R"(<g class="wire"><path d="M{} {}H{}V{}"/><path class="arrow" d="M{} {}l-5 8h10z"/></g>)",
            left, top + (kChainBoxHeight / 2), left - (kChainIndent / 2),
            parent_top + kChainBoxHeight + 6, left - (kChainIndent / 2),
            parent_top + kChainBoxHeight);
      }
      constexpr std::array kClasses{" is-culprit", " is-bottleneck", ""};
      shapes_ += markup(
          R"svg(<g class="part{}" transform="translate({} {})"><title>{}</title><rect width="{}" height="{}" rx="6"/>)svg"
          R"(<text class="name" x="10" y="13">{}</text><text x="10" y="29">{}</text><text x="10" y="43">{}</text></g>)",
          kClasses.at(static_cast<std::size_t>(box.role)), left, top, box.title, kChainBoxWidth,
          kChainBoxHeight, shortened(box.title, kMaxTitleLetters),
          shortened(box.lines[0], kMaxLineLetters), shortened(box.lines[1], kMaxLineLetters));
      draw_children(index, depth + 1, top);
    }
  }

  const std::vector<ChainBox>& boxes_;
  int shown_;
  int rows_ = 0;
  int deepest_ = 0;
  Markup shapes_;
};

}  // namespace

html::Markup draw_wait_chain(const std::vector<ChainBox>& boxes) {
  return boxes.empty() ? html::Markup{} : ChainDrawing(boxes).figure();
}

}  // namespace ringway::report::svg

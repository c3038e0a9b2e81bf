#include "report/page/map_drawing.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <map>
#include <numbers>

#include "base/host_list.hpp"
#include "base/text.hpp"
#include "report/prose.hpp"

namespace ringway::page {
namespace {

using Bundle = LoadMap::Bundle;
using Part = LoadMap::Part;
using Spot = std::complex<double>;

constexpr double kWidest = 1000;
constexpr double kWidestBox = 180;
constexpr double kBoxHeight = 40;
constexpr double kBoxGap = 10;
constexpr double kRowGap = 84;
constexpr double kMargin = 8;
constexpr double kArcRoom = 52;
constexpr double kLetter = 6.7;  // Of a name, whose type has one width.
constexpr std::size_t kLongestName = 120;

std::string names_of(const Part& part, std::size_t longest) {
  const std::string names = fold_names(part.names);
  return names.size() <= longest ? names : shortened(names, longest - 3);
}

/// Such as "32 switches".
std::string kind_of(const Part& part) {
  if (part.names.size() > 1)
    return fmt::format("{} {}{}", part.names.size(), part.noun,
                       part.noun.ends_with("ch") ? "es" : "s");
  return std::string(part.names.front().starts_with(part.noun) ? "" : part.noun);
}

/// A parabola from `start` to `end`, which is straight if `control` lies between them.
struct Curve {
  Spot start, control, end;

  [[nodiscard]] Spot at(double time) const {
    return ((1 - time) * (1 - time) * start) + (2 * time * (1 - time) * control) +
           (time * time * end);
  }
  [[nodiscard]] Spot heading(double time) const {
    return std::polar(1.0, std::arg(((1 - time) * (control - start)) + (time * (end - control))));
  }
  /// Traffic keeps to the right.
  [[nodiscard]] Curve beside(double distance) const {
    const Spot right(0, distance);
    return {start + (right * heading(0)), control + (right * heading(0.5)),
            end + (right * heading(1))};
  }
  [[nodiscard]] Markup path() const {
    return markup("M{:.1f} {:.1f}Q{:.1f} {:.1f} {:.1f} {:.1f}", start.real(), start.imag(),
                  control.real(), control.imag(), end.real(), end.imag());
  }
};

/// Puts the origin at `spot`, with x along `heading`.
Markup frame(Spot spot, Spot heading = 1) {
  return markup("translate({:.1f} {:.1f})rotate({:.0f})", spot.real(), spot.imag(),
                std::arg(heading) * 180 / std::numbers::pi);
}

class Drawing {
 public:
  explicit Drawing(const LoadMap& map)
      : map_(map), row_of_(map.parts.size()), centres_(map.parts.size()) {
    std::size_t letters = 0;
    for (int index = 0; const Part& part : map.parts) {
      if (index == 0 || part.tier != map.parts[index - 1].tier) rows_.emplace_back();
      row_of_[index] = static_cast<int>(rows_.size()) - 1;
      rows_.back().push_back(index++);
      letters = std::max({letters, names_of(part, kLongestName).size(), kind_of(part).size()});
    }
    for (const Bundle& bundle : map.bundles)
      lines_[std::minmax(bundle.from, bundle.to)].push_back(&bundle);
    const auto widest = std::ranges::max_element(rows_, {}, &std::vector<int>::size);
    const auto columns = static_cast<double>(widest->size());
    box_width_ = std::clamp((kLetter * static_cast<double>(letters)) + 16, 72.0, kWidestBox);
    pitch_ =
        std::min(box_width_ + (4 * kBoxGap), kWidest / std::min<double>(columns, kMostInATier));
    box_width_ = std::min(box_width_, pitch_ - kBoxGap);
    width_ = columns * pitch_;
    place_rows(static_cast<int>(widest - rows_.begin()));
  }

  [[nodiscard]] Markup draw(std::string_view title) const {
    // The busiest lines lie on top.
    std::multimap<std::pair<bool, double>, Markup> strands;
    Markup labels;
    for (const auto& [ends, bundles] : lines_) {
      const Curve curve = curve_of(ends.first, ends.second);
      for (const Bundle* const bundle : bundles) {
        const Curve onward =
            bundle->from == ends.first ? curve : Curve{curve.end, curve.control, curve.start};
        strands.emplace(std::pair(bundle->binding > 0, bundle->load),
                        strand(*bundle, onward.beside(bundles.size() > 1 ? 3.5 : 0)));
      }
      labels += label(bundles, curve, has_room_for_labels(ends));
    }
    Markup shapes;
    for (const auto& [order, each] : strands) shapes += each;
    for (std::size_t part = 0; part < map_.parts.size(); ++part) shapes += box(part);
    const double top = has_arcs(0) && !hangs_arcs(0) ? kArcRoom : kMargin;
    const int last = static_cast<int>(rows_.size()) - 1;
    const double height =
        top + (last * (kBoxHeight + kRowGap)) + kBoxHeight + (has_arcs(last) ? kArcRoom : kMargin);
    return markup(R"(<svg class="map" role="img" aria-label="{0}" viewBox="0 {1} {2:.0f} {3}" )"
                  R"(style="--width:{2:.0f}px">{4}{5}</svg>)",
                  title, -top - (kBoxHeight / 2), width_, height, shapes, labels);
  }

 private:
  /// The widest row is spread evenly, and from there each box goes to the middle of its neighbours.
  void place_rows(int widest) {
    place_row(widest, widest);
    for (int row = widest - 1; row >= 0; --row) place_row(row, row + 1);
    for (int row = widest + 1; row < std::ssize(rows_); ++row) place_row(row, row - 1);
  }

  [[nodiscard]] double wished_x(int part, int placed_row) const {
    std::vector<double> places;
    for (const int other : rows_[placed_row]) {
      if (lines_.contains(std::minmax(part, other))) places.push_back(centres_[other].real());
    }
    return places.empty() ? width_ / 2 : (places.front() + places.back()) / 2;
  }

  /// Where boxes would overlap, they take the mean of being pushed right and being pushed left.
  void place_row(int row, int placed_row) {
    const std::vector<int>& parts = rows_[row];
    const int count = static_cast<int>(parts.size());
    const double slack = width_ - (count * pitch_);
    std::vector<double> shifts;
    shifts.reserve(count);
    for (int index = 0; index < count; ++index) {
      shifts.push_back(
          std::clamp(wished_x(parts[index], placed_row) - ((index + 0.5) * pitch_), 0.0, slack));
    }
    for (int index = 0; index < count; ++index) {
      const double right = *std::max_element(shifts.begin(), shifts.begin() + index + 1);
      const double left = *std::min_element(shifts.begin() + index, shifts.end());
      centres_[parts[index]] = {((index + 0.5) * pitch_) + ((left + right) / 2),
                                row * (kBoxHeight + kRowGap)};
    }
  }

  [[nodiscard]] bool has_arcs(int row) const {
    return std::ranges::any_of(map_.bundles, [&](const Bundle& bundle) {
      return row_of_[bundle.from] == row && row_of_[bundle.to] == row;
    });
  }
  [[nodiscard]] bool hangs_arcs(int row) const { return row + 1 == std::ssize(rows_); }

  /// `first` is above `second`, or left of it. Lines leave a box on the side that they go to.
  [[nodiscard]] Curve curve_of(int first, int second) const {
    const Spot from = centres_[first];
    const Spot to = centres_[second];
    const double across = to.real() - from.real();
    const double lean = first == second
                            ? -box_width_ / 4
                            : 0.45 * box_width_ * std::tanh(across / (width_ / 2 + pitch_));
    if (row_of_[first] != row_of_[second]) {
      const Spot edge(lean, kBoxHeight / 2);
      return {from + edge, (from + to) / 2.0, to - edge};
    }
    const double outward = hangs_arcs(row_of_[first]) ? 1 : -1;
    const double rise = 2 * (kArcRoom - 14) * (0.6 + (0.4 * across / width_));
    const double edge = outward * kBoxHeight / 2;
    return {from + Spot(lean, edge), ((from + to) / 2.0) + Spot(0, edge + (outward * rise)),
            to + Spot(-lean, edge)};
  }

  /// Unless two of those between the same rows would touch.
  [[nodiscard]] bool has_room_for_labels(std::pair<int, int> ends) const {
    constexpr double kLabelWidth = 44;
    std::vector<double> middles;
    for (const auto& [other, bundles] : lines_) {
      if (row_of_[other.first] == row_of_[ends.first] &&
          row_of_[other.second] == row_of_[ends.second])
        middles.push_back(curve_of(other.first, other.second).at(0.5).real());
    }
    std::ranges::sort(middles);
    return std::ranges::adjacent_find(middles, [](double left, double right) {
             return right - left < kLabelWidth;
           }) == middles.end();
  }

  [[nodiscard]] Markup strand(const Bundle& bundle, const Curve& curve) const {
    constexpr double kArrowAt = 0.78;
    Markup shapes = markup(R"(<path d="{}"/>)", curve.path());
    if (bundle.binding > 0)
      shapes = markup(R"(<path class="halo" d="{}"/>{})", curve.path(), shapes);
    if (bundle.load > 0) {
      shapes += markup(R"(<path class="arrow" d="M6 0L-5 -4.5v9z" transform="{}"/>)",
                       frame(curve.at(kArrowAt), curve.heading(kArrowAt)));
    }
    return markup(R"(<g class="strand load{}"><title>{})"
                  "\n{}, load {} {}</title>{}</g>\n",
                  step_of(bundle.load), name_of(map_, bundle), counted(bundle.cables, "link"),
                  percent(bundle.load), describe_binding(bundle), shapes);
  }

  static Markup label(const std::vector<const Bundle*>& bundles, const Curve& curve,
                      bool has_room) {
    const Bundle& chief = **std::ranges::max_element(bundles, {}, [](const Bundle* bundle) {
      return std::pair(bundle->binding > 0, bundle->load);
    });
    Markup shapes;
    if (chief.binding > 0) {
      shapes += markup(R"(<path class="cut" d="M0 -{0}V{0}" transform="{1}"/>)", has_room ? 34 : 12,
                       frame(curve.at(0.5), curve.heading(0.5)));
    }
    if (has_room && chief.load > 0) {
      shapes += markup(
          R"(<g class="tag{}" transform="{}"><rect x="-20" y="-9" width="40" height="18" rx="9"/>)"
          "<text>{}</text></g>",
          chief.binding > 0 ? " binds" : "", frame(curve.at(0.5)), percent(chief.load));
    }
    return shapes;
  }

  [[nodiscard]] Markup box(std::size_t index) const {
    static constexpr std::array kRoles{"", " in-job", " other-traffic", " idle"};
    const Part& part = map_.parts[index];
    const auto rectangle = [&](double shift) {
      return markup(R"(<rect x="{:.1f}" y="{}" width="{:.1f}" height="{}" rx="6"/>)",
                    shift - (box_width_ / 2), -shift - (kBoxHeight / 2), box_width_, kBoxHeight);
    };
    const std::string kind = kind_of(part);
    return markup(R"(<g class="part{}{}" transform="{}"><title>{}{}</title>{}{})"
                  R"(<text class="name" y="{}">{}</text><text y="9">{}</text></g>)"
                  "\n",
                  kRoles.at(static_cast<int>(part.role)), part.binds_inside ? " binds" : "",
                  frame(centres_[index]), names_of(part, kLongestName),
                  part.binds_inside ? "\nA link inside binds." : "",
                  part.names.size() > 1 ? rectangle(3) : Markup{}, rectangle(0),
                  kind.empty() ? 0 : -7,
                  names_of(part, static_cast<std::size_t>((box_width_ - 4) / kLetter)), kind);
  }

  const LoadMap& map_;
  std::vector<std::vector<int>> rows_;  // From the top.
  std::vector<int> row_of_;
  std::vector<Spot> centres_;
  std::map<std::pair<int, int>, std::vector<const Bundle*>> lines_;  // Both directions.
  double box_width_ = 0;
  double pitch_ = 0;
  double width_ = 0;
};

}  // namespace

std::string name_of(const LoadMap& map, const Bundle& bundle) {
  constexpr std::size_t kLongest = 48;
  return fmt::format("{} -> {}", names_of(map.parts[bundle.from], kLongest),
                     names_of(map.parts[bundle.to], kLongest));
}

std::string describe_binding(const Bundle& bundle) {
  if (bundle.binding == 0) return "";
  return bundle.binding == bundle.cables
             ? "binds"
             : fmt::format("{} of {} binding", bundle.binding, bundle.cables);
}

Markup draw_map(const LoadMap& map, std::string_view title) {
  return map.parts.empty() ? Markup{} : Drawing(map).draw(title);
}

}  // namespace ringway::page

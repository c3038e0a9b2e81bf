#include "channels/packing.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "channels/tour.hpp"

namespace ringway::channels {
namespace {

constexpr double kTolerance = 1e-7;

/// The revised simplex method. Each row of the basis holds a ring, or a resource's slack.
class Simplex {
 public:
  explicit Simplex(std::span<const double> capacities)
      : rows_(capacities.size()),
        inverse_(rows_ * rows_),
        values_(capacities.begin(), capacities.end()),
        prices_(rows_),
        rings_(rows_) {
    for (std::size_t row = 0; row < rows_; ++row) {
      inverse_[(row * rows_) + row] = 1;
      // Machines are so symmetric that the method would cycle among ties. A small perturbation
      // prevents that.
      values_[row] += 1e-9 * static_cast<double>(1 + (row * 7919 % 1009)) / 100;
    }
  }

  [[nodiscard]] std::span<const double> prices() const { return prices_; }
  [[nodiscard]] double total() const { return total_; }

  /// Brings a ring into the basis, or a slack variable if `ring` is empty. Returns the number of
  /// operations used, or 0 if rounding errors leave no pivot.
  std::int64_t enter(Ring ring, std::span<const ResourceLoad> column) {
    std::vector<double> direction(rows_);
    std::size_t pivot = rows_;
    for (std::size_t row = 0; row < rows_; ++row) {
      for (const ResourceLoad& load : column)
        direction[row] += inverse_[(row * rows_) + load.resource] * load.factor;
      if (direction[row] > kTolerance &&
          (pivot == rows_ || values_[row] * direction[pivot] < values_[pivot] * direction[row]))
        pivot = row;
    }
    if (pivot == rows_) return 0;

    double gain = ring.empty() ? 0 : 1;
    for (const ResourceLoad& load : column) gain -= prices_[load.resource] * load.factor;
    const std::span leading = row_of(pivot);
    for (double& entry : leading) entry /= direction[pivot];
    values_[pivot] /= direction[pivot];
    std::size_t changed = column.size() + 2;
    for (std::size_t row = 0; row < rows_; ++row) {
      if (row == pivot || std::abs(direction[row]) < 1e-13) continue;
      add_multiple(row_of(row), leading, -direction[row]);
      values_[row] = std::max(0.0, values_[row] - (direction[row] * values_[pivot]));
      ++changed;
    }
    add_multiple(prices_, leading, gain);
    total_ += gain * values_[pivot];
    rings_[pivot] = std::move(ring);
    return static_cast<std::int64_t>(changed * rows_ / 2);
  }

  [[nodiscard]] std::vector<Packing::Part> parts() const {
    std::vector<Packing::Part> parts;
    for (std::size_t row = 0; row < rows_; ++row) {
      if (!rings_[row].empty() && values_[row] > 1e-5) parts.push_back({rings_[row], values_[row]});
    }
    std::ranges::stable_sort(parts, std::greater{}, &Packing::Part::speed);
    return parts;
  }

 private:
  std::span<double> row_of(std::size_t row) {
    return std::span{inverse_}.subspan(row * rows_, rows_);
  }

  static void add_multiple(std::span<double> sum, std::span<const double> row, double factor) {
    for (std::size_t column = 0; column < sum.size(); ++column) sum[column] += factor * row[column];
  }

  std::size_t rows_;
  std::vector<double> inverse_, values_, prices_;
  std::vector<Ring> rings_;
  double total_ = 0;
};

double price_of(std::span<const ResourceLoad> loads, std::span<const double> prices) {
  double price = 0;
  for (const ResourceLoad& load : loads)
    price += std::max(prices[load.resource], 0.0) * load.factor;
  return price;
}

/// Of rings with equal prices, the one with the fewest hops wins. Returns an empty ring if the legs
/// form none.
Ring cheapest_ring(const RingSpace& space, std::span<const int> legs,
                   std::span<const double> prices) {
  constexpr double kImpassable = 1e3;
  constexpr double kPerHop = 1e-10;
  std::vector<double> costs(space.stops * space.stops, kImpassable);
  std::vector<int> cheapest(costs.size(), kNone);
  for (const int index : legs) {
    const Leg& leg = space.legs[index];
    const double cost = price_of(leg.loads, prices) + (kPerHop * leg.route->hops);
    const int pair = (leg.from * space.stops) + leg.to;
    if (cheapest[pair] != kNone && cost >= costs[pair]) continue;
    costs[pair] = std::min(cost, kImpassable / space.stops);
    cheapest[pair] = index;
  }
  const std::vector<int> tour = cheap_tour(space.stops, costs);
  Ring ring;
  for (int place = 0; place < space.stops; ++place)
    ring.push_back(cheapest[(tour[place] * space.stops) + tour[(place + 1) % space.stops]]);
  return std::ranges::count(ring, kNone) == 0 ? ring : Ring{};
}

}  // namespace

Packing pack_rings(const RingSpace& space, const PackingTask& task, WorkBudget& work) {
  std::vector<int> legs;
  for (int leg = 0; std::cmp_less(leg, space.legs.size()); ++leg) {
    const auto fits = [&](const ResourceLoad& load) {
      return load.factor * task.min_speed <= task.capacities[load.resource] + kTolerance;
    };
    if (std::ranges::all_of(space.legs[leg].loads, fits)) legs.push_back(leg);
  }
  const bool is_exact = space.stops <= kMaxStopsSolvedExactly;
  const std::int64_t per_tour =
      space.stops * space.stops * (is_exact ? std::int64_t{1} << space.stops : 800) / 8;

  Packing packing;
  Simplex simplex(task.capacities);
  work.left -= static_cast<std::int64_t>(task.capacities.size() * task.capacities.size());
  for (std::int64_t spent = 1; spent > 0 && !work.is_spent() && simplex.total() < task.enough;
       work.left -= spent) {
    const std::span prices = simplex.prices();
    if (const auto lowest = std::ranges::min_element(prices); *lowest < -kTolerance) {
      spent =
          simplex.enter({}, std::array{ResourceLoad{static_cast<int>(lowest - prices.begin()), 1}});
      continue;
    }
    Ring ring = cheapest_ring(space, legs, prices);
    work.left -= per_tour + static_cast<std::int64_t>(8 * legs.size());
    if (ring.empty()) break;
    const std::vector<ResourceLoad> loads = space.loads_of(ring);
    const double cost = price_of(loads, prices);
    const double worth =
        std::transform_reduce(prices.begin(), prices.end(), task.capacities.begin(), 0.0);
    if (is_exact && cost > kTolerance && worth / cost < packing.bound) {
      packing.bound = worth / cost;
      packing.prices.assign(prices.begin(), prices.end());
      for (double& price : packing.prices) price /= cost;
    }
    spent = cost < 1 - kTolerance ? simplex.enter(std::move(ring), loads) : 0;
  }
  packing.parts = simplex.parts();
  packing.total = simplex.total();
  return packing;
}

}  // namespace ringway::channels

#include "explain/traces/clocks.hpp"

#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "base/union_find.hpp"

namespace ringway::explain {
namespace {

/// A free-running clock drifts by about the tolerance in one period.
constexpr double kPeriod = 4;
constexpr double kTolerance = 200e-6;
constexpr int kMaxSweeps = 200;
constexpr double kNever = std::numeric_limits<double>::infinity();

/// How far each clock is ahead.
using Offsets = std::vector<double>;

/// The quickest message from one clock to another, as they read it. `to` is at most that far ahead.
struct Bound {
  int from;
  int to;
  double transit;

  [[nodiscard]] double slack(const Offsets& offsets) const {
    return transit - (offsets[to] - offsets[from]);
  }
};

struct Period {
  std::vector<Message*> messages;
  std::vector<Meeting*> meetings;
};

double worst_breach(std::span<const Bound> bounds, const Offsets& offsets) {
  double worst = 0;
  for (const Bound& bound : bounds) worst = std::max(worst, -bound.slack(offsets));
  return worst;
}

/// As NTP does, takes the quickest messages there and back to be equally quick. Each clock is set
/// by the shortest such round trips that lead to it. `bounds` are sorted.
Offsets set_by_round_trips(std::span<const Bound> bounds, Offsets offsets) {
  const auto ends = [](const Bound& bound) { return std::pair{bound.from, bound.to}; };
  std::multimap<double, Bound> trips;  // By length. `transit` is how far `to` is ahead.
  for (const auto [from, to, transit] : bounds) {
    const auto back = std::ranges::lower_bound(bounds, std::pair{to, from}, {}, ends);
    if (from < to && back != bounds.end() && ends(*back) == std::pair{to, from})
      trips.emplace(transit + back->transit, Bound{from, to, (transit - back->transit) / 2});
  }
  UnionFind joined(offsets.size());
  std::vector<std::vector<std::pair<int, double>>> ahead_of(offsets.size());
  for (const auto& [length, trip] : trips) {
    if (joined.find(trip.from) == joined.find(trip.to)) continue;
    joined.join(trip.from, trip.to);
    ahead_of[trip.from].emplace_back(trip.to, trip.transit);
    ahead_of[trip.to].emplace_back(trip.from, -trip.transit);
  }
  for (int root = 0; root < std::ssize(offsets); ++root) {
    for (std::vector open{root}; !open.empty();) {
      const int clock = open.back();
      open.pop_back();
      for (const auto& [other, lead] : std::exchange(ahead_of[clock], {})) {
        if (ahead_of[other].empty()) continue;
        offsets[other] = offsets[clock] + lead;
        open.push_back(other);
      }
    }
  }
  return offsets;
}

/// Meets all bounds with the least change: the mean of only slowing clocks and only advancing them.
Offsets made_causal(std::span<const Bound> bounds, Offsets lower) {
  Offsets higher = lower;
  for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
    if (std::max(worst_breach(bounds, lower), worst_breach(bounds, higher)) < 1e-7) break;
    for (const Bound& bound : bounds) {
      lower[bound.to] += std::min(0.0, bound.slack(lower));
      higher[bound.from] -= std::min(0.0, bound.slack(higher));
    }
  }
  std::ranges::transform(lower, higher, lower.begin(),
                         [](double low, double high) { return (low + high) / 2; });
  return lower;
}

/// Gives each clock's quickest message in the same time as its quickest message out.
void centre(std::span<const Bound> bounds, Offsets& offsets) {
  for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
    std::vector<double> in(offsets.size(), kNever);
    std::vector<double> out = in;
    for (const Bound& bound : bounds) {
      in[bound.to] = std::min(in[bound.to], bound.slack(offsets));
      out[bound.from] = std::min(out[bound.from], bound.slack(offsets));
    }
    // Half of the way, since the clock at the other end moves too.
    for (std::size_t clock = 0; clock < offsets.size(); ++clock) {
      if (std::max(in[clock], out[clock]) < kNever) offsets[clock] += (in[clock] - out[clock]) / 4;
    }
  }
}

class Aligner {
 public:
  explicit Aligner(Timeline& timeline) : timeline_(timeline), clock_of_(timeline.host_of) {
    const bool hosts_have_one = std::ranges::none_of(timeline.messages, [&](const Message& it) {
      return clock_of_[it.from] == clock_of_[it.to] && it.taken < it.posting.start - kTolerance;
    });
    if (!hosts_have_one) std::iota(clock_of_.begin(), clock_of_.end(), 0);
    offsets_.resize(hosts_have_one ? timeline.hosts.size() : clock_of_.size());
  }

  void align(const Period& period) {
    const std::vector<Bound> bounds = bounds_of(period);
    if (const double breach = worst_breach(bounds, offsets_); breach > kTolerance) {
      const Offsets guess = guess_from_ends(period);
      if (worst_breach(bounds, guess) < breach) offsets_ = guess;
      offsets_ = made_causal(bounds, set_by_round_trips(bounds, offsets_));
      // Later a slow link may never be empty, and its queue would pass for a clock's error.
      if (timeline_.skew == 0) centre(bounds, offsets_);
      note_skew();
    }
    for (Message* message : period.messages) {
      message->senders_offset = offset_of(message->from);
      message->receivers_offset = offset_of(message->to);
      shift(message->posting, message->from);
      shift(message->wait, message->to);
      message->taken -= message->receivers_offset;
    }
    for (Meeting* meeting : period.meetings) {
      for (Visit& visit : meeting->visits) shift(visit.span, visit.rank);
    }
  }

 private:
  [[nodiscard]] double offset_of(int rank) const { return offsets_[clock_of_[rank]]; }

  void shift(Span& span, int rank) const {
    span = {span.start - offset_of(rank), span.end - offset_of(rank)};
  }

  [[nodiscard]] std::vector<Bound> bounds_of(const Period& period) const {
    std::map<std::pair<int, int>, double> quickest;
    for (const Message* message : period.messages) {
      const std::pair clocks{clock_of_[message->from], clock_of_[message->to]};
      if (clocks.first == clocks.second) continue;
      double& transit = quickest.try_emplace(clocks, kNever).first->second;
      transit = std::min(transit, message->taken - message->posting.start);
    }
    std::vector<Bound> bounds;
    bounds.reserve(quickest.size());
    for (const auto& [clocks, transit] : quickest)
      bounds.push_back({clocks.first, clocks.second, transit});
    return bounds;
  }

  /// Ranks leave a call at about the same time, however late they came.
  [[nodiscard]] Offsets guess_from_ends(const Period& period) const {
    std::vector<std::vector<double>> samples(offsets_.size());
    for (const Meeting* meeting : period.meetings) {
      const Visit& first = meeting->visits.front();
      for (const Visit& visit : meeting->visits) {
        samples[clock_of_[visit.rank]].push_back(visit.span.end - first.span.end +
                                                 offset_of(first.rank));
      }
    }
    Offsets guess = offsets_;
    for (std::size_t clock = 0; clock < guess.size(); ++clock) {
      if (!samples[clock].empty()) guess[clock] = median(std::move(samples[clock]));
    }
    return guess;
  }

  /// Counts from the clock that most agree with, so that those stay as they are.
  void note_skew() {
    std::vector<double> traced;
    traced.reserve(timeline_.trace->ranks.size());
    for (const auto& [rank, own] : timeline_.trace->ranks) traced.push_back(offset_of(rank));
    const double usual = median(std::move(traced));
    for (double& offset : offsets_) offset -= usual;
    for (const auto& [rank, own] : timeline_.trace->ranks) {
      if (std::abs(offset_of(rank)) <= std::abs(timeline_.skew)) continue;
      timeline_.skew = offset_of(rank);
      timeline_.skewed_rank = rank;
    }
  }

  Timeline& timeline_;
  std::vector<int> clock_of_;  // By rank.
  Offsets offsets_;
};

}  // namespace

void align_clocks(Timeline& timeline) {
  // The end of its first call is about the same moment for every rank.
  std::vector<double> beginnings(timeline.host_of.size());
  for (const auto& [rank, own] : timeline.trace->ranks)
    beginnings[rank] = own.calls.empty() ? 0 : own.calls.front().span.end;
  std::map<double, Period> periods;
  const auto period_at = [&](int rank, double time) -> Period& {
    return periods[std::floor(std::max(0.0, time - beginnings[rank]) / kPeriod)];
  };
  for (Message& message : timeline.messages)
    period_at(message.from, message.posting.start).messages.push_back(&message);
  for (Meeting& meeting : timeline.meetings) {
    const Visit& first = meeting.visits.front();
    period_at(first.rank, first.span.end).meetings.push_back(&meeting);
  }
  Aligner aligner(timeline);
  for (const auto& [index, period] : periods) aligner.align(period);
}

}  // namespace ringway::explain

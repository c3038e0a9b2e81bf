// The public `Sketch`, `Cuts` and `quantiles`, on the host.
#include <ringway/quantiles.hpp>

#include "base/errors.hpp"
#include "sketch/across_ranks.hpp"
#include "sketch/host_sketch.hpp"

namespace ringway {

struct Cuts::State {
  std::vector<sketch::ColumnCuts> columns;

  static Cuts wrap(std::vector<sketch::ColumnCuts> columns) {
    return Cuts(std::make_shared<const State>(State{std::move(columns)}));
  }

  static const sketch::ColumnCuts& at(const Cuts& cuts, std::size_t column) {
    if (column >= cuts.columns())
      throw_invalid("column {} is out of range; there are {} columns", column, cuts.columns());
    return cuts.state_->columns[column];
  }
};

Cuts::Cuts(std::shared_ptr<const State> state) noexcept : state_(std::move(state)) {}

std::size_t Cuts::columns() const noexcept { return state_ ? state_->columns.size() : 0; }
std::span<const double> Cuts::values(std::size_t column) const {
  return State::at(*this, column).values;
}
std::span<const double> Cuts::rank_low(std::size_t column) const {
  return State::at(*this, column).rank_low;
}
std::span<const double> Cuts::rank_high(std::size_t column) const {
  return State::at(*this, column).rank_high;
}

Sketch::Sketch(std::size_t columns, const SketchOptions& options)
    : Sketch(SketchInternals::wrap(std::make_unique<sketch::HostSketch>(columns, options))) {}

Sketch Sketch::deserialize(ByteView bytes, int threads) {
  return SketchInternals::wrap(sketch::HostSketch::deserialize(bytes, threads));
}

Sketch::Sketch(std::unique_ptr<State> state) noexcept : state_(std::move(state)) {}
Sketch::Sketch(const Sketch& other)
    : Sketch(SketchInternals::wrap(other.state_->sketch->clone())) {}
Sketch::Sketch(Sketch&& other) noexcept = default;
Sketch::~Sketch() = default;

Sketch& Sketch::operator=(Sketch other) noexcept {
  std::swap(state_, other.state_);
  return *this;
}

std::size_t Sketch::columns() const noexcept { return state_->sketch->columns(); }
int Sketch::bins() const noexcept { return static_cast<int>(state_->sketch->bins()); }

void Sketch::add(const Table& batch) { state_->sketch->add(batch); }
void Sketch::merge(const Sketch& other) { state_->sketch->merge(*other.state_->sketch); }
void Sketch::prune(std::size_t entries) { state_->sketch->prune(entries); }

Cuts Sketch::cuts() const { return Cuts::State::wrap(state_->sketch->cuts()); }
Cuts Sketch::cuts(Communicator& world) const {
  return Cuts::State::wrap(sketch::cuts_across(world, *state_->sketch));
}
Bytes Sketch::serialize() const { return state_->sketch->serialize(0, columns()); }

Cuts quantiles(Communicator& world, const Table& table, const SketchOptions& options) {
  return sketch::cuts_of_tables(world, table, [&] { return Sketch(table.columns, options); });
}

}  // namespace ringway

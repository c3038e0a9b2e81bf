#include "cli/bench_case.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>

#include "base/digest.hpp"
#include "base/elements.hpp"

namespace ringway::cli {
namespace {

/// Inputs repeat after a prime number of elements, so that a misplaced chunk does not match.
constexpr std::size_t kPeriod = 4099;
constexpr std::size_t kBlockAlignment =
    16;  // nccl-tests rounds each rank's block down to this many bytes.
constexpr std::size_t kMaxStarted = 256;
constexpr int kMaxMagnitude = 100;
constexpr int kMaxExactBFloat16 = 256;  // It holds every whole number up to this one.

/// Expected results are computed in this type, which is `float` for the 16-bit floats.
template <class T>
using Exact = std::conditional_t<std::is_arithmetic_v<T>, T, float>;

template <class T>
T stored(Exact<T> value) {
  if constexpr (std::same_as<T, Float16>) {
    return to_float16(value);
  } else if constexpr (std::same_as<T, BFloat16>) {
    return to_bfloat16(value);
  } else {
    return value;
  }
}

/// Floats are small whole numbers, so that no order of reduction rounds them.
template <class T>
T input_value(Op op, int magnitude, int rank, std::size_t index) {
  const std::uint64_t random = mix(mix(0, index), rank);
  if constexpr (std::integral<T>) {
    return static_cast<T>(op == Op::product ? random | 1U : random);
  } else if (op == Op::product) {
    return static_cast<T>((random % 2 == 0 ? 1 : -1) * (rank < 8 && random % 3 == 0 ? 2 : 1));
  } else {
    return static_cast<T>(static_cast<int>(random % ((2 * magnitude) + 1)) - magnitude);
  }
}

template <class T>
T combine(Op op, T left, T right) {
  if (op == Op::min) return std::min(left, right);
  if (op == Op::max) return std::max(left, right);
  if constexpr (std::integral<T>) {
    if (op == Op::bit_and) return left & right;
    if (op == Op::bit_or) return left | right;
    if (op == Op::bit_xor) return left ^ right;
  }
  using Wrapping = std::conditional_t<std::integral<T>, std::uint64_t, T>;
  const auto a = static_cast<Wrapping>(+left);
  const auto b = static_cast<Wrapping>(+right);
  return static_cast<T>(op == Op::product ? a * b : a + b);
}

/// Returns one period of the reduced inputs of `ranks` consecutive ranks, starting with rank
/// `first`.
std::vector<std::byte> one_period(DataType type, Op op, int magnitude, int first, int ranks) {
  std::vector<std::byte> bytes(kPeriod * size_of(type));
  visit_type(type, [&]<class T>(T /*tag*/) {
    for (std::size_t index = 0; index < kPeriod; ++index) {
      auto value = input_value<Exact<T>>(op, magnitude, first, index);
      for (int rank = first + 1; rank < first + ranks; ++rank) {
        value = combine(op, value, input_value<Exact<T>>(op, magnitude, rank, index));
      }
      using Wide = std::common_type_t<Exact<T>, int>;
      if (op == Op::average) value = static_cast<Exact<T>>(value / static_cast<Wide>(ranks));
      const T element = stored<T>(value);
      std::memcpy(&bytes[index * sizeof(T)], &element, sizeof(T));
    }
  });
  return bytes;
}

/// Calls `visit(part, values)` for consecutive parts of `bytes`, each with its part of the period.
/// The first part starts at element `phase` of the period.
template <class Visit>
void for_each_period(std::span<std::byte> bytes, std::span<const std::byte> period,
                     std::size_t phase, const Visit& visit) {
  std::span<const std::byte> values = period.subspan(phase % kPeriod * (period.size() / kPeriod));
  for (; !bytes.empty(); values = period) {
    const std::size_t length = std::min(bytes.size(), values.size());
    visit(bytes.first(length), values.first(length));
    bytes = bytes.subspan(length);
  }
}

/// Returns true if two elements differ by at most `roundings` rounding errors at this `magnitude`.
bool are_close(DataType type, const std::byte* one, const std::byte* other, double roundings,
               int magnitude) {
  return visit_type(type, [&]<class T>(T a) {
    T b{};
    std::memcpy(&a, one, sizeof a);
    std::memcpy(&b, other, sizeof b);
    const double slack = roundings * magnitude;
    if constexpr (std::is_arithmetic_v<T>) {
      return std::abs(static_cast<double>(a) - static_cast<double>(b)) <=
             slack * std::numeric_limits<T>::epsilon() / 2;
    } else {
      return std::abs(to_float(a) - to_float(b)) <=
             slack * (std::same_as<T, Float16> ? 0x1p-11 : 0x1p-8);
    }
  });
}

std::span<std::byte> bytes_of(View view) {
  return {static_cast<std::byte*>(view.data), view.count * size_of(view.type)};
}

}  // namespace

BenchCase::BenchCase(Communicator& world, Collective collective, DataType type, Op op, int root,
                     std::size_t bytes, std::byte* input, std::byte* output, const GpuMirror* gpu)
    : world_(world),
      gpu_(gpu),
      collective_(collective),
      op_(op),
      root_(root),
      count_(bytes / size_of(type)) {
  const std::size_t blocks = has_blocks(collective) ? world.size() : 1;
  if (has_blocks(collective))
    count_ = bytes / blocks / kBlockAlignment * kBlockAlignment / size_of(type);
  const auto view = [&](std::byte* buffer, Holds holds) {
    if (holds != Holds::own_block)
      return View(buffer, holds == Holds::nothing ? 0 : blocks * count_, type);
    return View(buffer + (input == output ? world.rank() * count_ * size_of(type) : 0), count_,
                type);
  };
  const bool is_root = world.rank() == root;
  in_ = view(input, input_holds(collective, is_root));
  out_ =
      view(collective == Collective::broadcast ? input : output,
           collective == Collective::send ? Holds::everything : output_holds(collective, is_root));
}

std::size_t BenchCase::bytes() const {
  return count_ * size_of(in_.type) * (has_blocks(collective_) ? world_.size() : 1);
}

bool BenchCase::works_in_place() const { return collective_ != Collective::send; }

std::vector<BenchCase::Expectation> BenchCase::expectations() const {
  const int rank = world_.rank();
  const int ranks = world_.size();
  const std::span<std::byte> out = bytes_of(out_);
  const bool is_own_block =
      has_blocks(collective_) && input_holds(collective_, true) == Holds::everything;
  const std::size_t phase = is_own_block ? rank * count_ : 0;
  const auto from = [&](int first, int count) {
    return one_period(out_.type, op_, magnitude(), first, count);
  };

  if (out.empty()) return {};
  if (reduces(collective_)) return {{out, from(0, ranks), phase}};
  if (collective_ == Collective::send) return {{out, from((rank + ranks - 1) % ranks, 1), 0}};
  if (input_holds(collective_, false) == Holds::nothing) return {{out, from(root_, 1), phase}};
  std::vector<Expectation> blocks;
  blocks.reserve(ranks);
  const std::size_t block_bytes = out.size() / ranks;
  for (int sender = 0; sender < ranks; ++sender) {
    blocks.push_back({out.subspan(sender * block_bytes, block_bytes), from(sender, 1), phase});
  }
  return blocks;
}

void BenchCase::fill() {
  for (const auto& [bytes, values, phase] : expectations()) {
    for_each_period(bytes, values, phase, [](auto part, auto right) {
      std::ranges::transform(right, part.begin(), std::bit_not{});
    });
  }
  for_each_period(bytes_of(in_), one_period(in_.type, op_, magnitude(), world_.rank(), 1), 0,
                  [](auto part, auto values) { std::ranges::copy(values, part.begin()); });
  if (gpu_ == nullptr) return;
  gpu_->upload(out_);
  gpu_->upload(in_);
}

/// NCCL rounds every partial sum to the element type, so on a GPU the sums must stay exact in
/// bfloat16.
int BenchCase::magnitude() const {
  return gpu_ == nullptr ? kMaxMagnitude
                         : std::clamp(kMaxExactBFloat16 / world_.size(), 1, kMaxMagnitude);
}

void BenchCase::call(int times) {
  if (gpu_ == nullptr) {
    for (int call = 0; call < times; ++call) call_on_host();
    return;
  }
  // As in nccl-tests, calls queue up in the stream.
  std::deque<Pending> started;
  for (int call = 0; call < times; ++call) {
    started.push_back(start_on_gpu());
    if (started.size() < kMaxStarted) continue;
    started.front().wait();
    started.pop_front();
  }
  for (Pending& pending : started) pending.wait();
}

Pending BenchCase::start() {
  if (gpu_ != nullptr) return start_on_gpu();
  // clang-format off
  switch (collective_) {
    case Collective::all_reduce: return world_.start_all_reduce(in_, out_, op_);
    case Collective::reduce_scatter: return world_.start_reduce_scatter(in_, out_, op_);
    case Collective::all_gather: return world_.start_all_gather(in_, out_);
    case Collective::all_to_all: return world_.start_all_to_all(in_, out_);
    case Collective::broadcast: return world_.start_broadcast(out_, root_);
    case Collective::reduce: return world_.start_reduce(in_, out_, root_, op_);
    case Collective::gather: return world_.start_gather(in_, out_, root_);
    case Collective::scatter: return world_.start_scatter(in_, out_, root_);
    default: return world_.start_barrier();
  }
  // clang-format on
}

Pending BenchCase::start_on_gpu() {
  const View in = gpu_->on_device(in_);
  const View out = gpu_->on_device(out_);
  // clang-format off
  switch (collective_) {
    case Collective::all_reduce: return world_.start_all_reduce(in, out, op_, gpu_->stream());
    case Collective::all_gather: return world_.start_all_gather(in, out, gpu_->stream());
    case Collective::broadcast: return world_.start_broadcast(out, root_, gpu_->stream());
    default: return world_.start_reduce_scatter(in, out, op_, gpu_->stream());
  }
  // clang-format on
}

inline void BenchCase::call_on_host() {
  // clang-format off
  switch (collective_) {
    case Collective::all_reduce: return world_.all_reduce(in_, out_, op_);
    case Collective::reduce_scatter: return world_.reduce_scatter(in_, out_, op_);
    case Collective::all_gather: return world_.all_gather(in_, out_);
    case Collective::all_to_all: return world_.all_to_all(in_, out_);
    case Collective::broadcast: return world_.broadcast(out_, root_);
    case Collective::reduce: return world_.reduce(in_, out_, root_, op_);
    case Collective::gather: return world_.gather(in_, out_, root_);
    case Collective::scatter: return world_.scatter(in_, out_, root_);
    case Collective::barrier: return world_.barrier();
    default: break;
  }
  // clang-format on
  Pending sending = world_.start_send(in_, (world_.rank() + 1) % world_.size());
  world_.receive(out_, (world_.rank() + world_.size() - 1) % world_.size());
  sending.wait();
}

std::size_t BenchCase::count_wrong() const {
  const std::size_t size = size_of(out_.type);
  if (gpu_ != nullptr) gpu_->download(out_);
  // NCCL averages floats by scaling each rank's input first, which adds rounding errors.
  const bool rounds = gpu_ != nullptr && op_ == Op::average && !is_integer(out_.type);
  std::size_t wrong = 0;
  for (const auto& [bytes, values, phase] : expectations()) {
    for_each_period(bytes, values, phase, [&](auto part, auto right) {
      if (std::memcmp(part.data(), right.data(), part.size()) == 0) return;
      for (std::size_t at = 0; at < part.size(); at += size) {
        const bool is_right =
            rounds ? are_close(out_.type, &part[at], &right[at], world_.size() + 2, magnitude())
                   : std::memcmp(&part[at], &right[at], size) == 0;
        if (!is_right) ++wrong;
      }
    });
  }
  return wrong;
}

}  // namespace ringway::cli

#include "exec/compiler.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/elements.hpp"
#include "base/errors.hpp"
#include "base/units.hpp"
#include "exec/partials.hpp"
#include "transport/shm/cell.hpp"

namespace ringway::exec {
namespace {

using From = Instruction::From;

/// A shorter portion starts the receiver earlier, but each costs a cache line's trip.
constexpr std::size_t kMinPortionBytes = 8 * kKiB;
constexpr std::size_t kMaxPortionBytes = 32 * kKiB;

/// Says where each rank's block lies in a buffer. A collective without blocks has one: the vector.
struct Blocks {
  std::vector<std::size_t> counts;
  std::vector<std::size_t> starts;

  Blocks(std::span<const std::size_t> uneven, std::size_t even, int ranks)
      : counts(uneven.begin(), uneven.end()), starts(ranks + 1) {
    counts.resize(ranks, even);
    std::partial_sum(counts.begin(), counts.end(), starts.begin() + 1);
  }

  /// Returns the number of elements in the buffer of `rank`.
  [[nodiscard]] std::size_t held(Holds holds, int rank) const {
    if (holds == Holds::nothing) return 0;
    return holds == Holds::own_block ? counts[rank] : starts.back();
  }
};

class Compiler {
 public:
  Compiler(const schedule::Schedule& schedule, const Workload& workload, const RankContext& context)
      : schedule_(schedule),
        workload_(workload),
        context_(context),
        reduces_(reduces(schedule.collective)),
        has_blocks_(has_blocks(schedule.collective)),
        // Only the two ranks of a pair know the size of its block.
        by_pair_(schedule.collective == Collective::all_to_all && !workload.input_counts.empty()),
        input_holds_(input_holds(schedule.collective, context.rank == schedule.root)),
        output_holds_(output_holds(schedule.collective, context.rank == schedule.root)),
        input_(workload.input_counts, workload.count, has_blocks_ ? schedule.ranks : 1),
        output_(workload.output_counts, workload.count, has_blocks_ ? schedule.ranks : 1) {}

  Program run() && {
    program_.collective = schedule_.collective;
    program_.root = schedule_.root;
    program_.takes_turns = schedule_.takes_turns;
    program_.leads_by_cpu = schedule_.leads_by_cpu;
    measure_buffers();
    cut_slices();
    if (output_suits_partials())
      keep_partials_in_output(steps_, schedule_.shape.pieces, workload_.in_place);
    find_piece_uses();
    for (const schedule::Step& step : steps_) program_.instructions.push_back(translate(step));
    simplify_if_small();
    fuse_across_slices();
    allow_direct_reads();
    for (std::vector<int>* peers : {&program_.shm_receivers, &program_.shm_senders,
                                    &program_.network_targets, &program_.network_peers}) {
      std::ranges::sort(*peers);
      peers->erase(std::ranges::unique(*peers).begin(), peers->end());
    }
    return std::move(program_);
  }

 private:
  /// Says what this rank's steps do with one piece.
  struct PieceUse {
    int input_reads = 0;
    bool in_output = false;
    bool in_scratch = false;
    std::size_t scratch_offset = 0;
  };

  void measure_buffers() {
    const int rank = context_.rank;
    program_.element_bytes = size_of(workload_.type);
    program_.partial_bytes =
        size_of(reduces_ ? partial_type(workload_.type, workload_.op) : workload_.type);
    if (workload_.custom_bytes > 0) {
      program_.element_bytes = program_.partial_bytes = workload_.custom_bytes;
      program_.reduce = kernels::reduce_custom;
    } else if (reduces_) {
      program_.reduce = kernels::reduction_kernel(workload_.type, workload_.op);
      program_.reduce_pair = kernels::pair_kernel(workload_.type, workload_.op);
    }
    program_.signs_each_pair = by_pair_;
    program_.input_count = input_.held(input_holds_, rank);
    program_.output_count = output_.held(output_holds_, rank);
    // The root of a scatter reads each receiver's block through the cache that they share.
    const std::size_t read = schedule_.collective == Collective::scatter && rank != schedule_.root
                                 ? program_.output_count
                                 : program_.input_count;
    exceeds_cache_ =
        (read + program_.output_count) * program_.element_bytes >= context_.cache_bytes;
  }

  void cut_slices() {
    const schedule::Shape shape = schedule_.shape;
    const schedule::Slicing slicing = schedule::cut(
        schedule_,
        {.count = std::max(std::ranges::max(input_.counts), std::ranges::max(output_.counts)),
         .element_bytes = program_.element_bytes,
         .partial_bytes = program_.partial_bytes,
         .is_private = by_pair_},
        context_.limits);
    steps_ = schedule::unrolled(slicing.strands > 1 ? steps_in_rounds(schedule_, context_.rank)
                                                    : schedule_.steps(context_.rank));
    chunk_ = slicing.chunk;
    program_.slices = slicing.slices;
    program_.strands = slicing.strands;
    program_.link_depth = link_depth(shape, slicing.strands);
    program_.passes = steps_.empty() ? 0 : slicing.passes(shape.max_lag);
    program_.scratch_areas = std::min(slicing.slices, slicing.strands * (shape.max_lag + 1));
    program_.stride = has_blocks_ ? chunk_ : chunk_ * shape.pieces;
    // A reduction in place writes the lines that it has read earlier in the same slice.
    const bool finds_output_in_cache =
        workload_.in_place && reduces_ &&
        2 * program_.stride * program_.element_bytes < context_.cache_bytes;
    program_.streams = exceeds_cache_ && !finds_output_in_cache;
  }

  /// An all-reduce needs no scratch if its partial results fit into an output that it must load
  /// into the cache anyway.
  [[nodiscard]] bool output_suits_partials() const {
    return is_all_reduce(schedule_.collective) && !program_.streams &&
           program_.partial_bytes == program_.element_bytes;
  }

  /// Gives each piece its place in scratch, and finds out whether the input may be overwritten.
  void find_piece_uses() {
    uses_.resize(schedule_.shape.pieces);
    for (const schedule::Step& step : steps_) {
      const int reads = has_place(step.sources, schedule::Place::input) ? 1 : 0;
      const bool to_output = has_place(step.targets, schedule::Place::output);
      const bool to_scratch = has_place(step.targets, schedule::Place::scratch);
      // In place, a rank's own copy from input to output writes nothing.
      const bool overwrites = to_output && step.sources != std::vector{schedule::kInput};
      for (int piece = step.pieces.first; piece < step.pieces.end(); ++piece) {
        uses_[piece].input_reads += reads;
        uses_[piece].in_output |= overwrites;
        uses_[piece].in_scratch |= to_scratch;
      }
    }
    std::size_t scratch = 0;
    for (int piece = 0; piece < schedule_.shape.pieces; ++piece) {
      uses_[piece].scratch_offset = scratch;
      if (uses_[piece].in_scratch) scratch += locate(piece, input_).length;
    }
    program_.scratch_bytes = round_up(scratch * program_.partial_bytes, kCacheLine);

    // A result depends on this rank's contribution. If that was read only once, then by the time
    // the result exists nobody needs the input any more, and it may be overwritten.
    results_follow_reads_ = reduces_ && std::ranges::all_of(uses_, [](const PieceUse& use) {
                              return use.input_reads <= 1;
                            });
    program_.accepts_puts = reduces_ && !has_blocks_ && output_holds_ == Holds::everything &&
                            (results_follow_reads_ || !workload_.in_place);
  }

  /// Finds a piece's first chunk. A slice of a vector is a run of adjacent chunks, one for each
  /// piece. A block is one piece, so a slice has one chunk in each block.
  [[nodiscard]] Extent locate(int piece, const Blocks& sized_by) const {
    Extent extent{.scratch = uses_[piece].scratch_offset};
    if (!has_blocks_) {
      extent.input = extent.output = std::min(piece * chunk_, workload_.count);
      extent.total = workload_.count - extent.input;
    } else if (const int owner = schedule_.owners[piece]; owner != schedule::kNobody) {
      extent.input = input_holds_ == Holds::everything ? input_.starts[owner] : 0;
      extent.output = output_holds_ == Holds::everything ? output_.starts[owner] : 0;
      extent.total = sized_by.counts[owner];
    }
    extent.length = std::min(chunk_, extent.total);
    return extent;
  }

  /// Joins the chunks of a step's pieces into as few extents as possible.
  [[nodiscard]] std::vector<Extent> extents_of(const schedule::Step& step) const {
    const Blocks& sized_by = has_place(step.sources, schedule::Place::input) ? input_ : output_;
    std::vector<Extent> extents;
    for (int piece = step.pieces.first; piece < step.pieces.end(); ++piece) {
      const Extent next = locate(piece, sized_by);
      if (next.length == 0) continue;
      if (extents.empty() || !adjoins(extents.back(), next)) {
        extents.push_back(next);
        continue;
      }
      extents.back().length += next.length;
      if (has_blocks_) extents.back().total += next.total;
    }
    return extents;
  }

  [[nodiscard]] bool adjoins(const Extent& before, const Extent& next) const {
    if (!has_blocks_) return true;
    const bool in_input = input_holds_ == Holds::everything;
    return program_.slices == 1 && (in_input ? before.input + before.length == next.input
                                             : before.output + before.length == next.output);
  }

  [[nodiscard]] std::uint16_t bytes_of(schedule::Form form) const {
    return static_cast<std::uint16_t>(form == schedule::Form::partial ? program_.partial_bytes
                                                                      : program_.element_bytes);
  }
  [[nodiscard]] bool is_wide(schedule::Form form) const {
    return bytes_of(form) > program_.element_bytes;
  }

  Instruction::Source translate(schedule::Operand source, transport::ShmPeers& shm) {
    Instruction::Source made{From::input, bytes_of(source.form), is_wide(source.form), source.peer};
    if (source.place == schedule::Place::output) made.from = From::output;
    if (source.place == schedule::Place::scratch) made.from = From::scratch;
    if (source.place == schedule::Place::peer) {
      if (const int local = context_.local_ranks[source.peer]; local != kRemote) {
        made.from = From::shm;
        shm.senders.push_back({local, made.element_bytes});
        program_.shm_senders.push_back(local);
      } else {
        made.from = From::network;
        program_.network_peers.push_back(source.peer);
      }
    }
    return made;
  }

  Instruction translate(const schedule::Step& step) {
    Instruction made;
    made.extents = extents_of(step);
    if (made.extents.empty()) made.extents.emplace_back();
    made.lag = step.lag;
    made.starts_round = step.starts_round;
    for (const schedule::Operand source : step.sources) {
      made.sources.push_back(translate(source, made.shm));
    }
    made.to_output = has_place(step.targets, schedule::Place::output);
    made.to_scratch = has_place(step.targets, schedule::Place::scratch);
    for (const schedule::Operand target : step.targets) {
      if (target.place != schedule::Place::peer) continue;
      if (const int local = context_.local_ranks[target.peer]; local != kRemote) {
        made.shm.receivers.push_back(local);
        program_.shm_receivers.push_back(local);
        made.shm.may_transfer &= context_.is_near(target.peer);
      } else {
        made.network_targets.push_back(target.peer);
        program_.network_targets.push_back(target.peer);
        program_.network_peers.push_back(target.peer);
      }
    }

    const schedule::Form form = step.targets.front().form;
    const schedule::Form first = step.sources.front().form;
    made.element_bytes = bytes_of(form);
    made.wide = is_wide(form);
    made.is_partial = form == schedule::Form::partial;
    if (reduces_ && workload_.op == Op::average && form == schedule::Form::result &&
        first != schedule::Form::result) {
      made.divisor = schedule_.ranks;
    }
    made.copies =
        step.sources.size() == 1 && bytes_of(first) == made.element_bytes && made.divisor == 1;
    made.result_stays = made.extents.size() == 1 && result_stays(step, made);
    made.shm.may_put = reduces_ && !has_blocks_ && form == schedule::Form::result;
    made.prefetched = source_to_prefetch(made);
    made.path = path_of(made);
    made.portion = portion_of(made);
    reserve_staging(made);
    return made;
  }

  /// A result in the output is final, unless it is partial. A result in the input stays too, unless
  /// the call is in place and one of this rank's steps may overwrite the piece before a receiver
  /// has read it.
  [[nodiscard]] bool result_stays(const schedule::Step& step, const Instruction& made) const {
    const schedule::Place source = step.sources.front().place;
    if (made.to_output || (made.copies && source == schedule::Place::output))
      return !made.is_partial;
    if (!made.copies || source != schedule::Place::input) return false;
    if (!workload_.in_place || (results_follow_reads_ && step.targets.size() == 1)) return true;
    return std::ranges::none_of(std::span{uses_}.subspan(step.pieces.first, step.pieces.count),
                                &PieceUse::in_output);
  }

  /// Prefetching more than the slowest source gains nothing. For a message it pays only in a call
  /// of one slice, where the latency counts, and if the rank has a core to itself.
  [[nodiscard]] std::optional<std::uint16_t> source_to_prefetch(const Instruction& made) const {
    const bool takes_message = !made.copies && !context_.oversubscribed && program_.slices == 1 &&
                               made.first_bytes() > 2 * kernels::kAheadInCache;
    const auto slowest = std::ranges::find_if(made.sources, [&](const Instruction::Source& source) {
      if (exceeds_cache_) return source.from == From::input;
      return takes_message && source.from == From::shm && !source.wide;
    });
    if (slowest == made.sources.end()) return std::nullopt;
    return static_cast<std::uint16_t>(slowest - made.sources.begin());
  }

  /// Portions pay where the receivers have cores of their own, and nothing to send in the meantime.
  [[nodiscard]] std::uint32_t portion_of(const Instruction& made) const {
    const bool is_one_way =
        has_root(schedule_.collective) || is_point_to_point(schedule_.collective);
    const bool only_sends = made.path != Path::general && made.shm.senders.empty();
    if (!is_one_way || !only_sends || made.shm.may_put || context_.oversubscribed) return 0;
    if (made.first_bytes() < 2 * kMinPortionBytes) return 0;
    const std::size_t bytes =
        std::clamp(made.first_bytes() / 4, kMinPortionBytes, kMaxPortionBytes);
    return static_cast<std::uint32_t>(
        divide_up(round_up(bytes, kCacheLine), std::size_t{made.element_bytes}));
  }

  [[nodiscard]] static Path path_of(const Instruction& made) {
    const auto is_general = [](const Instruction::Source& source) {
      return source.from == From::network || source.from == From::scratch;
    };
    if (made.extents.size() > 1 || made.to_scratch || !made.network_targets.empty() ||
        std::ranges::any_of(made.sources, is_general)) {
      return Path::general;
    }
    const std::size_t senders = made.shm.senders.size();
    if (!made.copies || senders + made.shm.receivers.size() != 1) return Path::shm;
    return senders == 1 ? Path::receive : Path::send;
  }

  /// In an uneven all-to-all, a peer whose other blocks are long may lend a short one.
  void simplify_if_small() {
    const std::size_t limit = by_pair_ ? transport::kInlineBytes : transport::kSmallSlotBytes;
    const auto fits = [&](const Instruction& made) {
      return made.path != Path::general &&
             made.extents.front().length * program_.partial_bytes <= limit;
    };
    program_.is_small = program_.passes == 1 && program_.slices == 1 &&
                        std::ranges::all_of(program_.instructions, fits);
    if (!program_.is_small) return;
    for (Instruction& made : program_.instructions) made.path = small_path_of(made);
  }

  [[nodiscard]] Path small_path_of(const Instruction& made) const {
    const std::size_t senders = made.shm.senders.size();
    const std::size_t receivers = made.shm.receivers.size();
    if (by_pair_) return Path::small;
    if (made.copies && senders == 0) {
      if (receivers == 0) return Path::small_copy;
      return receivers == 1 ? Path::small_send : Path::small_fan_out;
    }
    if (senders != 1 || receivers > 0) return Path::small;
    if (made.copies) return Path::small_receive;
    const bool is_pair =
        made.sources.size() == 2 && program_.reduce_pair != nullptr && made.divisor == 1 &&
        std::ranges::count(made.sources, From::input, &Instruction::Source::from) == 1 &&
        std::ranges::none_of(made.sources, &Instruction::Source::wide);
    return is_pair && !made.wide ? Path::small_pair : Path::small;
  }

  /// Sets `Instruction::refills`. With one strand and no lags, the next slice's first instruction
  /// follows the last. A slot that ranks have passed on unchanged is in all their caches, and the
  /// vector stores of a refill would have to recall each line.
  void fuse_across_slices() {
    if (program_.strands > 1 || program_.passes != program_.slices) return;
    const auto passes_on = [](const Instruction& made) {
      return made.copies && !made.shm.senders.empty() && !made.shm.receivers.empty();
    };
    if (std::ranges::any_of(program_.instructions, passes_on)) return;
    const Instruction& first = program_.instructions.front();
    Instruction& last = program_.instructions.back();
    last.refills = last.path == Path::receive && first.path == Path::send &&
                   first.sources.front().from == From::input;
  }

  /// A lender returns only when its receivers have the data. So a rank that only sends lends only
  /// if its slots are too few for the data, and it would have to wait for the receivers anyway.
  void allow_direct_reads() {
    program_.may_borrow = !reduces_ && program_.slices > 1;
    const bool waits_anyway =
        !program_.shm_senders.empty() || program_.slices > schedule::kLinkDepth;
    for (std::size_t index = 0; program_.may_borrow && index < steps_.size(); ++index) {
      Instruction& made = program_.instructions[index];
      const schedule::Pieces pieces = steps_[index].pieces;
      const From from = made.sources.front().from;
      made.shm.may_read_ahead =
          !workload_.in_place || program_.collective != Collective::all_to_all;
      // A batch needs the piece's chunks to be adjacent.
      const bool is_block = pieces.count == 1 && (has_blocks_ || schedule_.shape.pieces == 1);
      const bool is_root =
          program_.collective == Collective::broadcast && context_.rank == schedule_.root;
      const bool is_whole = from == From::input || (from == From::output && is_root);
      made.may_lend = waits_anyway && is_block && is_whole && made.copies && made.result_stays &&
                      !made.shm.receivers.empty();
      if (made.may_lend) program_.lending.emplace();
      made.copies_batches = is_block && from == From::input && made.copies && made.to_output &&
                            !workload_.in_place && (made.may_lend || made.shm.receivers.empty());
    }
  }

  /// Staging needs room for the result, and for each message that arrives over the network.
  void reserve_staging(const Instruction& made) {
    std::size_t elements = 0;
    for (const Extent& extent : made.extents) elements += extent.length;
    const std::size_t messages =
        1 + std::ranges::count(made.sources, From::network, &Instruction::Source::from);
    const std::size_t bytes = round_up(elements * program_.partial_bytes, kCacheLine);
    program_.staging_bytes = std::max(program_.staging_bytes, messages * bytes);
    program_.max_message_bytes = std::max(program_.max_message_bytes, bytes);
  }

  const schedule::Schedule& schedule_;
  const Workload& workload_;
  const RankContext& context_;
  std::vector<schedule::Step> steps_;
  bool reduces_;
  bool has_blocks_;
  bool by_pair_;
  Holds input_holds_;
  Holds output_holds_;
  Blocks input_;
  Blocks output_;
  std::size_t chunk_ = 0;  // A full chunk has this many elements.
  std::vector<PieceUse> uses_;
  bool exceeds_cache_ = false;
  bool results_follow_reads_ = false;
  Program program_;
};

}  // namespace

Program compile(const schedule::Schedule& schedule, const Workload& workload,
                const RankContext& context) {
  if (schedule.switches > 0) {
    throw Error(ErrorCode::unsupported,
                "a schedule that reduces in a switch can be simulated, but not run");
  }
  return Compiler(schedule, workload, context).run();
}

}  // namespace ringway::exec

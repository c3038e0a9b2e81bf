// The executor's inner step. Only executor.cpp includes it.
#pragma once

#include <utility>

#include "exec/executor.hpp"
#include "os/affinity.hpp"

namespace ringway::exec {

/// Below this, waiting for a peer to finish with a buffer costs more than copying from it.
inline constexpr std::size_t kLendFromBytes = 2 * kKiB;

/// One instruction on one slice.
template <Scope kScope>
class InstructionRunner {
 public:
  InstructionRunner(Executor& executor, Run& run, const Instruction& instruction, std::size_t slice)
      : executor_(executor),
        memory_(executor.memory_),
        run_(run),
        program_(*run.program),
        instruction_(instruction),
        inputs_(instruction.sources),
        neighbours_(instruction.memory_targets),
        sources_(executor.sources_.data()),
        slice_(kScope == Scope::cells ? 0 : slice),
        skipped_(slice_ * program_.stride) {
    for (const Extent& extent : extents()) count_ += extent.count(skipped_);
    bytes_ = count_ * instruction.element_bytes;
  }

  /// Does all of it, or nothing but reading ahead from the network.
  bool attempt() {
    // The first slice's messages go even if empty, for their signatures.
    if (count_ == 0 && slice_ > 0) return true;
    if (!gather() || !find_room()) return false;
    if (pool_ != nullptr) take_slot();
    pack(produce());
    // In this order, the new messages also tell their receivers which old ones are done with.
    release_sources();
    for (const int local : neighbours_) memory_.link(local).post(signature());
    ++executor_.links_.progress();
    return true;
  }

 private:
  using From = Instruction::From;
  using Source = Instruction::Source;
  /// About the time that a message takes between distant cores. Polling for that long in place is
  /// quicker than coming back.
  static constexpr unsigned kRetries = 2048;
  static constexpr bool kGeneral = kScope == Scope::general;

  static bool fits_cell(std::size_t bytes) {
    return kScope == Scope::cells || bytes <= transport::kInlineBytes;
  }
  [[nodiscard]] std::span<const Extent> extents() const {
    return {instruction_.extents.data(), kGeneral ? instruction_.extents.size() : 1};
  }
  [[nodiscard]] std::span<const int> remote_targets() const {
    return kGeneral ? std::span{instruction_.network_targets} : std::span<const int>{};
  }
  [[nodiscard]] call::Signature signature() const {
    call::Signature signature = run_.signature;
    if (program_.signs_each_pair) signature.count = extents().front().total;
    return signature;
  }
  [[nodiscard]] bool to_scratch() const { return kGeneral && instruction_.to_scratch; }
  [[nodiscard]] const std::byte* in_input(const Extent& extent) const {
    return run_.input + ((extent.input + skipped_) * program_.element_bytes);
  }
  [[nodiscard]] std::byte* in_output(const Extent& extent) const {
    return run_.output + ((extent.output + skipped_) * program_.element_bytes);
  }
  [[nodiscard]] std::byte* in_scratch(const Extent& extent) const {
    return executor_.scratch_ + (slice_ % program_.scratch_areas * program_.scratch_bytes) +
           (extent.scratch * program_.partial_bytes);
  }

  /// Points `sources_` at the data, if it has all arrived.
  bool gather() {
    bool complete = true;
    std::byte* staged = executor_.staging_;
    kernels::Arguments::Source* next =
        sources_;  // NOLINT(misc-const-correctness): it is written through.
    for (const Source& source : inputs_) {
      kernels::Arguments::Source& found = *next++;
      found.wide = source.wide;
      if (kGeneral && source.from == From::network) {
        // Read on even while another source is missing, so that all senders keep moving.
        staged += round_up(count_ * program_.partial_bytes, kCacheLine);
        if (!receive(source, staged, found) && complete) {
          complete = Executor::await_network(run_, source.link);
        }
      } else if (source.from != From::memory) {
        found.data = find_own(source.from, extents().front());
      } else if (complete && has_message(source)) {
        found.data = open_message(source);
      } else if (complete) {
        complete = executor_.await_neighbour(run_, source.link);
        if (!kGeneral) return false;
      }
    }
    return complete;
  }

  bool has_message(const Source& source) {
    const transport::ShmLink& link = memory_.link(source.link);
    if (!executor_.oversubscribed_) return link.has_message(kRetries);
    if (link.has_message(0)) return true;
    // Giving up the core pays only if that lets one of the missing senders run.
    const int cpu = os::current_cpu();
    memory_.doorbell().set_cpu(cpu);
    for (const Source& other : std::span{&source, std::to_address(inputs_.end())}) {
      if (other.from != From::memory) continue;
      const transport::ShmLink& its_link = memory_.link(other.link);
      if (its_link.peers_cpu() == cpu && !its_link.has_message(0)) return false;
    }
    return link.has_message(kRetries);
  }

  [[nodiscard]] const std::byte* find_own(From from, const Extent& extent) const {
    if (kGeneral && from == From::scratch) return in_scratch(extent);
    return from == From::input ? in_input(extent) : in_output(extent);
  }

  bool receive(const Source& source, std::byte* place, kernels::Arguments::Source& found) {
    if (instruction_.copies && instruction_.to_output && extents().size() == 1) {
      place = in_output(extents().front());
    }
    found.data = place;
    transport::NetworkLink& link = executor_.links_.network(source.link);
    const bool whole = link.receive({place, count_ * source.element_bytes});
    if (link.arriving() != nullptr && *link.arriving() != signature()) {
      executor_.watchdog_.mismatch(signature(), source.link, *link.arriving());
    }
    return whole;
  }

  const std::byte* open_message(const Source& source) {
    const transport::Cell& cell = memory_.link(source.link).message();
    if (cell.signature != signature()) [[unlikely]] {
      const int rank = executor_.links_.rank_of_neighbour(source.link);
      executor_.watchdog_.mismatch(signature(), rank, cell.signature);
    }
    const std::size_t bytes = count_ * source.element_bytes;
    if (fits_cell(bytes)) return cell.bytes.data();
    const transport::Parcel& parcel = cell.parcel;
    executor_.neighbours_output_[source.link] = parcel.senders_output;
    if (parcel.kind == transport::Parcel::Kind::senders_buffer)
      return executor_.heap_.address_of(parcel.offset);
    if (parcel.kind == transport::Parcel::Kind::delivered) return in_output(extents().front());
    std::byte* const slot = memory_.pool_for(bytes).address(parcel.slot);
    if (parcel.kind == transport::Parcel::Kind::claimable_slot &&
        source.element_bytes == instruction_.element_bytes) {
      claimable_ = slot;
    }
    return slot;
  }

  /// The slot that comes with this source's message, if it is a gift.
  [[nodiscard]] const transport::SlotPool::Slot* gift_from(const Source& source) const {
    if (source.from != From::memory || fits_cell(count_ * source.element_bytes)) return nullptr;
    const transport::Parcel& parcel = memory_.link(source.link).message().parcel;
    return parcel.kind == transport::Parcel::Kind::given_slot ? &parcel.slot : nullptr;
  }

  [[nodiscard]] bool is_delivered(int local) const {
    return !fits_cell(bytes_) && instruction_.delivers &&
           executor_.neighbours_output_[local] != transport::kNotShared;
  }

  /// Decides how the result reaches its receivers, if they all have room for it.
  bool find_room() {
    for (const int rank : remote_targets()) {
      if (!executor_.links_.network(rank).has_room()) return Executor::await_network(run_, rank);
    }
    for (const int local : neighbours_) {
      if (!memory_.link(local).has_room()) return executor_.await_neighbour(run_, local);
      if (!is_delivered(local)) ++readers_;
    }
    if (readers_ == 0 || fits_cell(bytes_)) return true;

    if (instruction_.result_stays && bytes_ >= kLendFromBytes) {
      const bool is_input = instruction_.copies && inputs_.front().from == From::input;
      const Extent& extent = extents().front();
      const std::size_t buffer = is_input ? run_.shared_input : run_.shared_output;
      if (buffer != transport::kNotShared) {
        const std::size_t first = (is_input ? extent.input : extent.output) + skipped_;
        shared_offset_ = buffer + (first * instruction_.element_bytes);
        return true;
      }
    }
    pool_ = &memory_.pool_for(bytes_);
    for (const int local : neighbours_) {
      if (!memory_.link(local).may_borrow_from(*pool_))
        return executor_.await_neighbour(run_, local);
    }
    return true;
  }

  /// Best is a slot that arrives with this very step: the result then replaces a source in place.
  void take_slot() {
    for (const Source& source : inputs_) {
      const transport::SlotPool::Slot* const gift = gift_from(source);
      if (gift == nullptr || source.element_bytes != instruction_.element_bytes) continue;
      pool_->accept_gift(*gift);
      slot_came_with_ = &source;
      break;
    }
    slot_ = pool_->take();
    gives_slot_ = readers_ == 1 && pool_->try_give();
  }

  /// Emptying a slot waits for another core, and filling one waits for memory. In one pass the two
  /// waits overlap. True if this task's data has been moved in that way.
  bool is_fused() {
    if (kScope != Scope::memory) return false;
    const std::byte* const refilled = std::exchange(run_.refilled, nullptr);
    if (pool_ != nullptr) return pool_->address(slot_) == refilled;
    if (!instruction_.refills || run_.shared_input != transport::kNotShared) return false;

    const transport::SlotPool::Slot* const gift = gift_from(inputs_.front());
    if (gift == nullptr || slice_ + 1 == program_.slices) return false;
    const InstructionRunner next(executor_, run_, program_.instructions.front(), slice_ + 1);
    if (next.bytes_ != bytes_) return false;
    const std::byte* const in = next.in_input(next.extents().front());
    std::byte* const also =
        next.instruction_.to_output ? next.in_output(next.extents().front()) : nullptr;
    std::byte* const slot = memory_.pool_for(bytes_).address(*gift);
    executor_.refill_({.slot = {slot, bytes_},
                       .out = in_output(extents().front()),
                       .in = in,
                       .also = also == in ? nullptr : also,
                       .stream = program_.streams});
    run_.refilled = slot;
    return true;
  }

  /// Returns where the whole result can be read, if the network or a cell needs it.
  const std::byte* produce() {
    if (is_fused()) return nullptr;
    if (pool_ == nullptr || gives_slot_ || bytes_ < transport::StoreTrial::kMinBytes)
      return compute();
    transport::StoreTrial& trial = executor_.store_trial_;
    streams_slot_ = trial.streams();
    const auto now = [&] { return trial.is_timed() ? Clock::now() : Deadline{}; };
    const Deadline start = now();
    const std::byte* const result = compute();
    trial.record(bytes_, now() - start);
    return result;
  }

  const std::byte* compute() {
    const bool read_back = !remote_targets().empty() || (fits_cell(bytes_) && !neighbours_.empty());
    const bool has_home = instruction_.copies || instruction_.to_output || to_scratch();
    const bool staged = read_back && (!has_home || extents().size() > 1);
    const bool stream = program_.streams && !read_back && shared_offset_ == transport::kNotShared;

    std::size_t done = 0;  // Elements of the message.
    for (const Extent& extent : extents()) {
      const std::size_t count = kGeneral ? extent.count(skipped_) : count_;
      if (count == 0) continue;
      if (kGeneral) aim_at_own(extent);
      compute_segment(extent, count, done * instruction_.element_bytes, staged, stream);
      done += count;
      if (!kGeneral || done == count_) break;
      for (std::size_t index = 0; index < inputs_.size(); ++index) {
        sources_[index].data += count * inputs_[index].element_bytes;
      }
    }
    if (staged) return executor_.staging_;
    if (instruction_.to_output) return in_output(extents().front());
    // The next slice overwrites scratch, perhaps before the network has taken this one.
    return to_scratch() && !instruction_.result_stays ? in_scratch(extents().front())
                                                      : sources_[0].data;
  }

  void aim_at_own(const Extent& extent) {
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      const From from = inputs_[index].from;
      if (from != From::memory && from != From::network)
        sources_[index].data = find_own(from, extent);
    }
  }

  /// `offset` is the segment's place in the message, in bytes.
  void compute_segment(const Extent& extent, std::size_t count, std::size_t offset, bool staged,
                       bool stream) {
    kernels::Arguments::Target* const targets = executor_.targets_.data();
    std::size_t added = 0;
    const std::byte* const unmoved = instruction_.copies ? sources_[0].data : nullptr;
    const auto add_target = [&](std::byte* data, bool streaming) {
      if (data != unmoved) targets[added++] = {data, streaming};
    };
    if (instruction_.to_output) add_target(in_output(extent), stream);
    if (to_scratch()) add_target(in_scratch(extent), false);
    if (staged) add_target(executor_.staging_ + offset, false);
    if (pool_ != nullptr) add_target(pool_->address(slot_) + offset, streams_slot_);
    for (const int local : neighbours_) {
      if (!is_delivered(local)) continue;
      std::byte* const theirs = executor_.heap_.address_of(executor_.neighbours_output_[local]);
      add_target(theirs + (in_output(extent) - run_.output), program_.streams);
    }
    if (added == 0) return;
    // A line that is only read stays shared, and its next writer must wait to recall it. Storing
    // to it as it arrives halves the time between cores that have no cache in common.
    if (added == 1 && claimable_ != nullptr && !executor_.oversubscribed_) {
      targets[added++] = {claimable_ + offset, false};
    }
    (instruction_.copies ? executor_.copy_ : program_.reduce)(
        {.sources = {sources_, inputs_.size()},
         .targets = {targets, added},
         .count = instruction_.copies ? count * instruction_.element_bytes : count,
         .wide_result = instruction_.wide,
         .divisor = instruction_.divisor});
  }

  /// Sends the result over the network, and fills in the cells for the neighbours.
  void pack(const std::byte* result) {
    for (const int rank : remote_targets()) {
      executor_.links_.send(rank, signature(), {result, bytes_}, instruction_.result_stays);
    }
    for (const int local : neighbours_) {
      transport::ShmLink& link = memory_.link(local);
      if (fits_cell(bytes_)) {
        link.draft().fill(result, bytes_);
        continue;
      }
      transport::Parcel::Kind kind = transport::Parcel::Kind::given_slot;
      if (is_delivered(local)) {
        kind = transport::Parcel::Kind::delivered;
      } else if (pool_ == nullptr) {
        kind = transport::Parcel::Kind::senders_buffer;
        link.lend_buffer();
        run_.has_lent_buffers = true;
      } else if (!gives_slot_) {
        kind = readers_ > 1 || streams_slot_ ? transport::Parcel::Kind::lent_slot
                                             : transport::Parcel::Kind::claimable_slot;
        link.lend(*pool_, slot_);
      }
      link.draft().parcel = {
          kind, slot_, shared_offset_,
          program_.accepts_delivery ? run_.shared_output : transport::kNotShared};
    }
  }

  void release_sources() {
    for (const Source& source : inputs_) {
      if (kGeneral && source.from == From::network) executor_.links_.network(source.link).consume();
      if (source.from != From::memory) continue;
      if (const auto* const gift = gift_from(source);
          gift != nullptr && &source != slot_came_with_) {
        memory_.pool_for(count_ * source.element_bytes).accept_gift(*gift);
      }
      memory_.link(source.link).consume();
    }
  }

  Executor& executor_;
  transport::HostLinks& memory_;
  Run& run_;
  const Program& program_;
  const Instruction& instruction_;
  std::span<const Source> inputs_;
  std::span<const int> neighbours_;      // That get the result.
  kernels::Arguments::Source* sources_;  // Where the inputs' data is.
  std::size_t slice_;
  std::size_t skipped_;  // Elements before the slice.
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;           // Of the result.
  std::byte* claimable_ = nullptr;  // A source's slot.

  // Where the result goes for neighbours that do not get it delivered: a slot, or else it stays.
  std::size_t readers_ = 0;
  transport::SlotPool* pool_ = nullptr;
  transport::SlotPool::Slot slot_ = 0;
  bool gives_slot_ = false;
  bool streams_slot_ = false;
  const Source* slot_came_with_ = nullptr;
  std::size_t shared_offset_ = transport::kNotShared;
};

}  // namespace ringway::exec

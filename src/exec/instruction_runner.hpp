// The executor's inner step, which runs one instruction on one slice: acquire the sources, reserve
// room with the receivers, run the kernel, and commit. It is inlined whole into executor.cpp.
#pragma once

#include <algorithm>
#include <span>
#include <tuple>

#include "base/prefetch.hpp"
#include "control/watchdog.hpp"
#include "exec/links.hpp"
#include "exec/run.hpp"
#include "exec/slice_view.hpp"
#include "exec/workspace.hpp"
#include "kernels/kernels.hpp"
#include "transport/shm/shm_step.hpp"

namespace ringway::exec {

/// This is what all the instructions of one rank work with.
struct Resources {
  Links& links;
  control::Watchdog& watchdog;
  transport::ShmTransport shm;
  Workspace workspace;
  kernels::Kernel copy = kernels::copy_kernel();
  kernels::RefillKernel refill = kernels::refill_kernel();

  /// Notes that `run` waits for the neighbour that its last step has named, and returns false.
  bool await_neighbour(Run& run) const {
    return run.await_shm(links.rank_of_neighbour(run.shm.awaited_neighbour));
  }
};

template <Path kPath>
class InstructionRunner {
 public:
  InstructionRunner(Resources& resources, Run& run, const Instruction& instruction,
                    std::size_t slice)
      : resources_(resources),
        run_(run),
        program_(*run.program),
        instruction_(instruction),
        sources_(instruction.sources),
        operands_(resources.workspace.sources()),
        slice_(run, instruction, slice),
        shm_(resources.shm, run.shm, instruction.shm, slice_.count(), instruction.element_bytes) {}

  /// Runs the whole instruction and returns true, if every message has arrived and every receiver
  /// has room. Otherwise it notes in the run which rank it waits for and returns false. It has then
  /// changed nothing, except that it may have read part of a message from the network, or used the
  /// first portions of one in shared memory.
  bool try_run() {
    // The first slice's messages are sent even if they are empty, because they carry the signature.
    if (slice_.count() == 0 && slice_.index() > 0) return true;
    shm_.prefetch();
    if (!acquire_sources()) return false;
    if (shm_.is_incomplete()) return try_receive_in_portions();
    if (!reserve_targets()) return false;
    if (kMayOnlySend && run_.shm.lends && instruction_.copies_batches) {
      commit(operands_[0].data);
      copy_batch();
    } else if (sends_in_portions()) {
      shm_.write([this] { return send_in_portions(); });
    } else {
      commit(try_refill() ? nullptr : shm_.write([this] { return compute(); }));
    }
    ++resources_.links.progress();
    return true;
  }

 private:
  using From = Instruction::From;
  using Source = Instruction::Source;
  static constexpr bool kGeneral = kPath == Path::general;
  static constexpr std::size_t kAny = std::dynamic_extent;
  static constexpr bool kIsOneCopy = kPath == Path::send || kPath == Path::receive;
  static constexpr std::size_t kSenders = kIsOneCopy ? std::size_t{kPath == Path::receive} : kAny;
  static constexpr std::size_t kReceivers = kIsOneCopy ? std::size_t{kPath == Path::send} : kAny;
  static constexpr bool kMayShareBuffer = kPath != Path::small && kPath != Path::receive;
  static constexpr bool kMayOnlySend = kPath == Path::send || kPath == Path::shm;

  [[nodiscard]] bool copies() const { return kIsOneCopy || instruction_.copies; }
  [[nodiscard]] bool is_from_neighbour(const Source& source) const {
    return kIsOneCopy ? kSenders == 1 : source.from == From::shm;
  }
  [[nodiscard]] std::span<const int> network_targets() const {
    return kGeneral ? std::span{instruction_.network_targets} : std::span<const int>{};
  }
  [[nodiscard]] bool to_scratch() const { return kGeneral && instruction_.to_scratch; }
  [[nodiscard]] std::size_t result_bytes() const {
    return slice_.count() * instruction_.element_bytes;
  }
  [[nodiscard]] std::byte* scratch(const Extent& extent) const {
    return resources_.workspace.scratch() + slice_.scratch_offset(extent);
  }
  [[nodiscard]] const std::byte* own_source(From from, const Extent& extent) const {
    if (kGeneral && from == From::scratch) return scratch(extent);
    return from == From::input ? slice_.input(extent) : slice_.output(extent);
  }

  [[nodiscard]] call::Signature signature() const {
    call::Signature signature = run_.signature;
    if (program_.signs_each_pair) signature.count = slice_.first().total;
    return signature;
  }
  void check_signature(const Source& source, const call::Signature& theirs) const {
    if (theirs != signature()) [[unlikely]] {
      resources_.watchdog.mismatch(signature(), source.rank, theirs);
    }
  }

  /// Points the operands at the sources' data, and returns whether all of it has arrived.
  bool acquire_sources() {
    bool complete = true;
    std::byte* staging = resources_.workspace.staging();
    // NOLINTNEXTLINE(misc-const-correctness): the operands are written through this pointer.
    kernels::Arguments::Source* next = operands_;
    for (const Source& source : sources_) {
      kernels::Arguments::Source& operand = *next++;
      operand.wide = source.wide;
      if (kGeneral && source.from == From::network) {
        // Reading goes on even while another source is missing, so that all senders keep moving.
        staging += round_up(slice_.count() * program_.partial_bytes, kCacheLine);
        if (!receive(source, staging, operand) && complete) {
          complete = run_.await_network(source.rank);
        }
      } else if (!is_from_neighbour(source)) {
        operand.data = own_source(source.from, slice_.first());
      } else if (const call::Signature* const arrived = complete ? shm_.poll() : nullptr) {
        check_signature(source, *arrived);
        operand.data = shm_.acquire(run_.output, slice_.output_offset(slice_.first()));
        if (kPath != Path::small && operand.data == nullptr) return run_.await_shm(source.rank);
      } else if (complete) {
        complete = run_.await_shm(source.rank);
        if (!kGeneral) return false;
      }
    }
    return complete;
  }

  /// A message that is only copied to one place in the output is received there, without staging.
  bool receive(const Source& source, std::byte* staging, kernels::Arguments::Source& operand) {
    const bool is_direct = copies() && instruction_.to_output && slice_.extents().size() == 1;
    std::byte* const place = is_direct ? slice_.output(slice_.first()) : staging;
    transport::NetworkLink& link = resources_.links.network(source.rank);
    const auto payload = link.receive({place, slice_.count() * source.element_bytes});
    if (const call::Signature* const theirs = link.arriving()) check_signature(source, *theirs);
    operand.data = payload.value_or(nullptr);
    return payload.has_value();
  }

  bool reserve_targets() {
    for (const int rank : network_targets()) {
      if (!resources_.links.network(rank).has_room()) return run_.await_network(rank);
    }
    if (kMayShareBuffer && run_.shm.lends && instruction_.may_lend) lend();
    return shm_.reserve(zero_copy_offset()) || resources_.await_neighbour(run_);
  }

  /// The receiver of a started send is probably busy with a send of its own.
  [[nodiscard]] bool sends_in_portions() const {
    return kMayOnlySend && instruction_.portion > 0 && shm_.slot() != nullptr &&
           run_.shm.prefilled_slot == nullptr && !run_.is_started_send;
  }

  const std::byte* send_in_portions() {
    for (std::size_t first = 0; first < slice_.count(); first += instruction_.portion) {
      const std::size_t end = std::min(first + instruction_.portion, slice_.count());
      compute_portion(first, end);
      shm_.commit_portion(first, end, signature());
    }
    return nullptr;
  }

  /// An instruction that has more to do than to write the output waits for the whole messages.
  bool try_receive_in_portions() {
    if (kGeneral || (!kIsOneCopy && !instruction_.shm.receivers.empty())) {
      std::ignore = shm_.await_elements(slice_.count());
      return resources_.await_neighbour(run_);
    }
    std::uint32_t& taken = run_.shm.elements_taken;
    advance_operands(taken);
    while (taken < slice_.count()) {
      const std::size_t ready = shm_.await_elements(taken + 1);
      if (ready == taken) return resources_.await_neighbour(run_);
      compute_portion(taken, ready);
      taken = static_cast<std::uint32_t>(ready);
      ++resources_.links.progress();
    }
    taken = 0;
    shm_.release_messages();
    return true;
  }

  /// The operands point at element `first` before, and at element `end` afterwards.
  void compute_portion(std::size_t first, std::size_t end) {
    Extent portion = slice_.first();
    portion.input += first;
    portion.output += first;
    run_kernel(portion, end - first, first * instruction_.element_bytes, nullptr, program_.streams);
    advance_operands(end - first);
  }

  void advance_operands(std::size_t count) {
    for (std::size_t index = 0; index < sources_.size(); ++index)
      operands_[index].data += count * sources_[index].element_bytes;
  }

  /// The receivers read several slices with one system call. This returns the bytes of the batch
  /// that begins with this slice, or 0.
  [[nodiscard]] std::size_t batch_bytes() const {
    const Extent& extent = slice_.first();
    const std::size_t slices = std::max<std::size_t>(
        1, transport::DirectReader::kMaxBytes / (program_.stride * program_.element_bytes));
    if (slice_.index() % slices != 0) return 0;
    const std::size_t left =
        extent.total - std::min(extent.total, slice_.index() * program_.stride);
    return std::min(left, slices * program_.stride) * program_.element_bytes;
  }

  void lend() { shm_.lend(own_source(sources_.front().from, slice_.first()), batch_bytes()); }

  /// A lender copies its own block before it reads the first batch, which would push that block out
  /// of the cache.
  void copy_batch() {
    const std::size_t bytes = batch_bytes();
    const std::size_t stride = program_.stride * program_.element_bytes;
    // The C library copies several slices at once more slowly than one at a time.
    for (std::size_t at = 0; at < bytes; at += stride) {
      const kernels::Arguments::Source source{operands_[0].data + at, false};
      const kernels::Arguments::Target target{slice_.output(slice_.first()) + at, program_.streams};
      resources_.copy({.sources = {&source, 1},
                       .targets = {&target, 1},
                       .count = std::min(stride, bytes - at)});
    }
  }

  /// Returns where in the shared file the result stays, if it stays in a zero-copy buffer.
  [[nodiscard]] std::size_t zero_copy_offset() const {
    if (!kMayShareBuffer || !instruction_.result_stays) return transport::kNotShared;
    const bool is_input = copies() && sources_.front().from == From::input;
    const Extent& extent = slice_.first();
    return is_input ? run_.shm.input.offset_of(slice_.input_offset(extent), result_bytes())
                    : run_.shm.output.offset_of(slice_.output_offset(extent), result_bytes());
  }

  /// Emptying a slot waits for another core, and filling one waits for memory. If one kernel call
  /// does both, the two waits overlap. This does so where it can, and returns whether it has.
  bool try_refill() {
    if (kPath != Path::receive || !instruction_.refills) return false;
    if (run_.shm.input.exists() || run_.shm.lends) return false;
    std::byte* const slot = shm_.slot_to_prefill();
    if (slot == nullptr || slice_.index() + 1 == program_.slices) return false;
    const Instruction& sender = program_.instructions.front();
    const SliceView<kPath> next(run_, sender, slice_.index() + 1);
    if (next.count() * sender.element_bytes != result_bytes()) return false;

    const std::byte* const in = next.input(next.first());
    std::byte* const also = sender.to_output ? next.output(next.first()) : nullptr;
    resources_.refill({.slot = {slot, result_bytes()},
                       .out = slice_.output(slice_.first()),
                       .in = in,
                       .also = also == in ? nullptr : also,
                       .stream = program_.streams,
                       .prefetches = sender.prefetched.has_value()});
    run_.shm.prefilled_slot = slot;
    return true;
  }

  /// Writes the result to its targets. If the network or a cell needs the result, the returned
  /// pointer leads to all of it in one piece.
  const std::byte* compute() {
    const bool is_read_back = !network_targets().empty() || shm_.copies_inline();
    std::byte* const staged = is_read_back ? place_to_stage() : nullptr;
    const bool streams = program_.streams && !is_read_back && !shm_.shares_buffer();

    std::size_t done = 0;  // It counts elements of the message.
    for (const Extent& extent : slice_.extents()) {
      const std::size_t count = slice_.count(extent);
      if (count == 0) continue;
      if (kGeneral) point_at_own_sources(extent);
      run_kernel(extent, count, done * instruction_.element_bytes, staged, streams);
      done += count;
      if (!kGeneral || done == slice_.count()) break;
      advance_operands(count);
    }
    if (staged != nullptr) return staged;
    if (instruction_.to_output) return slice_.output(slice_.first());
    // A result that stays may be sent by reference. It must then not be taken from scratch, which
    // the next slice may overwrite before the network has sent this one.
    return to_scratch() && !instruction_.result_stays ? scratch(slice_.first()) : operands_[0].data;
  }

  /// Returns where the result is put together, or null if it is in one piece anyway. A network
  /// link's own memory saves that link a copy.
  [[nodiscard]] std::byte* place_to_stage() const {
    const bool has_place = copies() || instruction_.to_output || to_scratch();
    if (has_place && slice_.extents().size() == 1) return nullptr;
    if (network_targets().empty()) return resources_.workspace.staging();
    return resources_.links.network(network_targets().front()).next_payload(result_bytes());
  }

  void point_at_own_sources(const Extent& extent) {
    for (std::size_t index = 0; index < sources_.size(); ++index) {
      const From from = sources_[index].from;
      if (from != From::shm && from != From::network) {
        operands_[index].data = own_source(from, extent);
      }
    }
  }

  /// The extent starts `in_message` bytes into the result.
  void run_kernel(const Extent& extent, std::size_t count, std::size_t in_message,
                  std::byte* staged, bool streams) {
    std::span<const std::byte> original;
    if (copies()) original = {operands_[0].data, count * instruction_.element_bytes};
    kernels::TargetList targets(resources_.workspace.targets(), original.data());
    if (instruction_.to_output) targets.add(slice_.output(extent), streams);
    if (to_scratch()) targets.add(scratch(extent), false);
    if (staged != nullptr) targets.add(staged + in_message, false);
    shm_.add_targets(targets, original, in_message, slice_.output_offset(extent), program_.streams);
    if (targets.size() == 0) return;
    const kernels::Kernel kernel = copies() ? resources_.copy : program_.reduce;
    kernel({.sources = {operands_, sources_.size()},
            .targets = targets.span(),
            .count = copies() ? original.size() : count,
            .wide_result = instruction_.wide,
            .divisor = instruction_.divisor,
            .custom = run_.custom,
            .ahead = start_prefetching(extent)});
  }

  /// Returns `Arguments::ahead`. Prefetching gains nothing in zero-copy buffers.
  [[nodiscard]] const std::byte* start_prefetching(const Extent& extent) const {
    if (kPath == Path::small || !instruction_.prefetched || run_.shm.input.exists()) return nullptr;
    if (sources_[*instruction_.prefetched].from == From::input)
      return slice_.input(extent) + kernels::kAheadInMemory;
    const std::byte* const message = operands_[*instruction_.prefetched].data;
    prefetch<Access::read>(message, kernels::kAheadInCache);
    return message + kernels::kAheadInCache;
  }

  /// The network goes first, because the result may lie in a message that `shm_` releases.
  void commit(const std::byte* result) {
    for (const int rank : network_targets()) {
      resources_.links.send(rank, signature(), {result, result_bytes()}, instruction_.result_stays);
    }
    shm_.commit(result, signature());
    if (!kGeneral) return;
    for (const Source& source : sources_) {
      if (source.from == From::network) resources_.links.network(source.rank).consume();
    }
  }

  Resources& resources_;
  Run& run_;
  const Program& program_;
  const Instruction& instruction_;
  std::span<const Source, kIsOneCopy ? 1 : kAny> sources_;
  kernels::Arguments::Source* operands_;  // There is one for each source.
  SliceView<kPath> slice_;
  transport::ShmStep<kPath == Path::small, kSenders, kReceivers> shm_;
};

}  // namespace ringway::exec

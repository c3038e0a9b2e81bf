// The commonest steps of small programs. They do what `InstructionRunner::try_run` does, but know
// their shape. A small call takes about as long as a few hundred machine instructions, so the loops
// over sources and targets would be most of its time. They are inlined whole into executor.cpp.
#pragma once

#include "exec/instruction_runner.hpp"
#include "transport/shm/small_messages.hpp"

namespace ringway::exec {

class SmallStep {
 public:
  SmallStep(Resources& resources, Run& run, const Instruction& instruction)
      : resources_(resources),
        run_(run),
        instruction_(instruction),
        extent_(instruction.extents.front()),
        output_(run.output + (extent_.output * run.program->element_bytes)) {}

  bool copy() {
    copy_to_output(own_source());
    return true;
  }

  /// The output comes last, so that the receivers need not wait for it.
  template <std::size_t kReceivers>
  bool try_send() {
    const std::byte* const data = own_source();
    if (!transport::send_small<kReceivers>(resources_.shm, run_.shm, instruction_.shm,
                                           run_.signature, {data, bytes()})) {
      return resources_.await_neighbour(run_);
    }
    if (instruction_.to_output) copy_to_output(data);
    return true;
  }

  bool try_receive() {
    return try_take(instruction_.sources.front().rank,
                    [this](const std::byte* message) { copy_to_output(message); });
  }

  bool try_reduce_pair() {
    const bool is_first = instruction_.sources.front().from == Instruction::From::input;
    const kernels::PairKernel reduce = run_.program->reduce_pair;
    const std::byte* const own = input();
    return try_take(instruction_.sources[is_first ? 1 : 0].rank, [&](const std::byte* message) {
      reduce(is_first ? own : message, is_first ? message : own, output_, extent_.length);
    });
  }

 private:
  [[nodiscard]] std::size_t bytes() const { return instruction_.first_bytes(); }
  [[nodiscard]] const std::byte* input() const {
    return run_.input + (extent_.input * run_.program->element_bytes);
  }
  [[nodiscard]] const std::byte* own_source() const {
    return instruction_.sources.front().from == Instruction::From::input ? input() : output_;
  }
  void copy_to_output(const std::byte* data) const {
    if (data != output_) kernels::copy_small(output_, data, bytes());
  }

  template <class Use>
  bool try_take(int sender, const Use& use) {
    const auto check = [&](const call::Signature& arrived) {
      if (arrived != run_.signature) [[unlikely]] {
        resources_.watchdog.mismatch(run_.signature, sender, arrived);
      }
      return true;
    };
    return transport::receive_small(resources_.shm, instruction_.shm, extent_.length, check, use) ||
           run_.await_shm(sender);
  }

  Resources& resources_;
  Run& run_;
  const Instruction& instruction_;
  const Extent& extent_;
  std::byte* output_;
};

}  // namespace ringway::exec

#include "call/checker.hpp"

#include "base/elements.hpp"

namespace ringway::call {

[[gnu::noinline]] void Checker::check_anew(const Call& call, Signature& signature,
                                           Buffers& buffers) {
  check_call(call, rank_, ranks_, signature, buffers);
  if (call.purpose == Purpose::uneven || call.custom != nullptr ||
      buffers.move_input_from != nullptr || buffers.move_output_to != nullptr) {
    return;
  }
  const bool is_root = rank_ == call.root;
  const auto bytes_of = [&](Holds holds, std::size_t count) {
    return holds == Holds::nothing ? 0 : count * size_of(DataType{signature.type});
  };
  precedents_[static_cast<std::size_t>(call.collective)] = {
      .call = call,
      .signature = signature,
      .in_bytes = bytes_of(input_holds(call.collective, is_root), call.in.count),
      .out_bytes = bytes_of(output_holds(call.collective, is_root), call.out.count),
      .in_place = buffers.in_place};
}

}  // namespace ringway::call

#include "base/names.hpp"

#include <array>
#include <cctype>

#include "base/errors.hpp"

namespace ringway {

Names<DataType> names_of(DataType /*tag*/) {
  using enum DataType;
  // clang-format off
  static constexpr auto kNames = std::to_array<Named<DataType>>({
      {"float32", float32}, {"float", float32},
      {"float64", float64}, {"double", float64},
      {"float16", float16}, {"half", float16},
      {"bfloat16", bfloat16}, {"bf16", bfloat16},
      {"int8", int8}, {"uint8", uint8},
      {"int32", int32}, {"int", int32}, {"uint32", uint32},
      {"int64", int64}, {"uint64", uint64}});
  return kNames;
}

Names<Op> names_of(Op /*tag*/) {
  using enum Op;
  static constexpr auto kNames = std::to_array<Named<Op>>({
      {"sum", sum}, {"prod", product}, {"product", product}, {"min", min}, {"max", max},
      {"avg", average}, {"average", average}, {"and", bit_and}, {"or", bit_or}, {"xor", bit_xor}});
  return kNames;
}

Names<Algorithm> simulated_algorithm_names() {
  using enum Algorithm;
  static constexpr auto kNames = std::to_array<Named<Algorithm>>({
      {"auto", automatic}, {"ring", ring}, {"tree", tree}, {"halving-doubling", halving_doubling},
      {"direct", direct}, {"two-level", two_level}, {"one-shot", one_shot}, {"two-shot", two_shot},
      {"recursive-doubling", recursive_doubling},
      {"double-tree", kDoubleTree}, {"double-binary-tree", kDoubleTree},
      {"nvls", kNvls}, {"nvls-tree", kNvls},
      {"in-switch", kInSwitch}, {"sharp", kInSwitch}, {"collnet", kInSwitch}});
  return kNames;
}

Names<Algorithm> names_of(Algorithm /*tag*/) {
  const Names<Algorithm> all = simulated_algorithm_names();
  return {all.begin(), std::ranges::find_if(all, is_nccl_only, &Named<Algorithm>::value)};
}

Names<Transport> names_of(Transport /*tag*/) {
  using enum Transport;
  static constexpr auto kNames = std::to_array<Named<Transport>>({
      {"auto", automatic}, {"tcp", tcp}, {"ucx", ucx}, {"shm+ucx", shm_ucx}});
  return kNames;
}

Names<Collective> names_of(Collective /*tag*/) {
  using enum Collective;
  static constexpr auto kNames = std::to_array<Named<Collective>>({
      {"all_reduce", all_reduce}, {"reduce_scatter", reduce_scatter}, {"all_gather", all_gather},
      {"all_to_all", all_to_all}, {"broadcast", broadcast}, {"reduce", reduce}, {"gather", gather},
      {"scatter", scatter}, {"barrier", barrier}, {"send", send}, {"receive", receive}});
  return kNames;
}

Names<Collective> command_names() {
  using enum Collective;
  static constexpr auto kNames = std::to_array<Named<Collective>>({
      {"allreduce", all_reduce}, {"reducescatter", reduce_scatter}, {"allgather", all_gather},
      {"alltoall", all_to_all}, {"broadcast", broadcast}, {"reduce", reduce}, {"gather", gather},
      {"scatter", scatter}, {"barrier", barrier}});
  return kNames;
}

Names<bool> names_of(bool /*tag*/) {
  static constexpr auto kNames = std::to_array<Named<bool>>({
      {"0", false}, {"false", false}, {"no", false}, {"off", false},
      {"1", true}, {"true", true}, {"yes", true}, {"on", true}});
  // clang-format on
  return kNames;
}

bool same_word(std::string_view left, std::string_view right) {
  const auto letters = [](std::string_view text) {
    std::string kept;
    for (const unsigned char letter : text) {
      if (letter == '-' || letter == '_' || std::isspace(letter) != 0) continue;
      kept += static_cast<char>(std::tolower(letter));
    }
    return kept;
  };
  return letters(left) == letters(right);
}

void throw_unknown_word(std::string_view what, std::string_view text, std::string_view choices) {
  throw_invalid("{} '{}' is unknown; choose from {}", what, text, choices);
}

}  // namespace ringway

// The words that users read and type for Ringway's enumerations.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include <ringway/options.hpp>
#include <ringway/types.hpp>

#include "base/algorithms.hpp"
#include "base/collective.hpp"

namespace ringway {

template <class Value>
struct Named {
  std::string_view name;
  Value value;
};

/// A table of names. The first entry for a value is its name, and later entries are aliases.
template <class Value>
using Names = std::span<const Named<Value>>;

Names<DataType> names_of(DataType /*tag*/);
Names<Op> names_of(Op /*tag*/);
Names<Algorithm> names_of(Algorithm /*tag*/);
Names<Transport> names_of(Transport /*tag*/);
Names<Collective> names_of(Collective /*tag*/);
Names<bool> names_of(bool /*tag*/);

/// Returns an empty string if the table does not have `value`.
template <class Value>
std::string_view name_of(Value value, Names<Value> names = names_of(Value{})) {
  const auto found = std::ranges::find(names, value, &Named<Value>::value);
  return found == names.end() ? std::string_view{} : found->name;
}

/// Returns the library's algorithms, as `names_of` does, and then those that only NCCL runs.
Names<Algorithm> simulated_algorithm_names();
inline std::string_view name_of(Algorithm algorithm) {
  return name_of(algorithm, simulated_algorithm_names());
}

/// Compares two words, ignoring letter case, white space, '-' and '_'.
bool same_word(std::string_view left, std::string_view right);

[[noreturn]] void throw_unknown_word(std::string_view what, std::string_view text,
                                     std::string_view choices);

/// Returns the value that `text` names. Otherwise it throws an error that lists the choices and
/// calls the setting `what`.
template <class Value>
Value parse_name(std::string_view what, std::string_view text,
                 Names<Value> names = names_of(Value{})) {
  std::string choices;
  for (const auto& entry : names) {
    if (same_word(entry.name, text)) return entry.value;
    if (&entry != &*std::ranges::find(names, entry.value, &Named<Value>::value)) continue;
    choices.append(choices.empty() ? "" : ", ").append(entry.name);
  }
  throw_unknown_word(what, text, choices);
}

/// Returns the collectives' names as commands and files spell them, such as "allreduce".
Names<Collective> command_names();
inline Collective parse_collective(std::string_view what, std::string_view text) {
  return parse_name(what, text, command_names());
}
inline std::string_view command_name(Collective collective) {
  return std::ranges::find(command_names(), collective, &Named<Collective>::value)->name;
}

}  // namespace ringway

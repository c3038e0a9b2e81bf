// One fuzzing entry point for every parser of bytes that arrive from the network.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ringway::test {

/// The first byte of `input` selects a parser, which gets the rest. The parser may reject the
/// input, but must not crash, hang, authenticate it or yield a rank out of range. Returns true if
/// the parser accepted the input.
bool feed_wire(std::string_view input);

/// Returns one valid input for each parser.
std::vector<std::string> wire_samples();

}  // namespace ringway::test

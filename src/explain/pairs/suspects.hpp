// Turns the patterns in a table of node pairs into a verdict, a headline and suspects.
#pragma once

#include <map>
#include <span>
#include <string>
#include <utility>

#include "explain/pairs/diagnose.hpp"

namespace ringway::explain::pairs {

/// This maps the names of two nodes, in lower case, to the number of tests in which they are slow.
using SlowTestCounts = std::map<std::pair<std::string, std::string>, int>;

SlowTestCounts count_slow_tests(std::span<const Diagnosis> diagnoses);

/// Sets the verdict, the headline and the three members about suspects, from the other members.
/// `slow_tests` must include this diagnosis.
void conclude(Diagnosis& diagnosis, const SlowTestCounts& slow_tests);

}  // namespace ringway::explain::pairs

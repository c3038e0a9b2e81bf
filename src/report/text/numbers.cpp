#include "report/text/numbers.hpp"

#include <cmath>

namespace ringway::report {

double rounded(double value) { return std::round(value * 1000) / 1000; }

}  // namespace ringway::report

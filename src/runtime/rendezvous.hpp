#pragma once

#include <vector>

#include "runtime/card.hpp"
#include "runtime/settings.hpp"

namespace ringway {

/// All that a communicator is built from.
struct Meeting {
  int rank;
  Endpoint endpoint;
  std::vector<Card> cards;  ///< By rank.
};

/// Each rank brings its card to rank 0, and gets all the cards or the reason why not. A rank
/// listens on the interface through which it reached rank 0.
Meeting meet(const Membership& membership, const Settings& settings);

}  // namespace ringway

// Tests when partial results may move to the output.
#include "exec/partials.hpp"

#include <gtest/gtest.h>

namespace ringway::exec {
namespace {

using namespace schedule;

bool moves(std::vector<Step> steps, bool in_place) {
  keep_partials_in_output(steps, 1, in_place);
  return steps.back().sources.front().place == Place::output;
}

TEST(Partials, ReplaceOnlyInputThatNobodyNeeds) {
  const Step send_input{{}, {kInput}, {message(1, Form::original)}};
  const Step add_input{{}, {kInput, message(1, Form::original)}, {kScratch}};
  const Step add_messages{{}, {message(1, Form::partial), message(2, Form::partial)}, {kScratch}};
  const Step finish{{}, {kScratch, message(2, Form::partial)}, {kOutput}};

  EXPECT_TRUE(moves({add_input, finish}, /*in_place=*/true));
  for (const std::vector<Step>& steps : {std::vector{send_input, add_input, finish},
                                         std::vector{add_messages, send_input, finish}}) {
    EXPECT_TRUE(moves(steps, /*in_place=*/false));
    EXPECT_FALSE(moves(steps, /*in_place=*/true));
  }
}

}  // namespace
}  // namespace ringway::exec

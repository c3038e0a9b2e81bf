// Tests when partial results may move to the output.
#include "exec/partials.hpp"

#include <gtest/gtest.h>

namespace ringway::exec {
namespace {

using namespace schedule;

const Step kSendInput{{}, {kInput}, {message(1, Form::original)}};
const Step kAddInput{{}, {kInput, message(1, Form::original)}, {kScratch}};
const Step kAddOnlyMessages{{}, {message(1, Form::partial), message(2, Form::partial)}, {kScratch}};
const Step kFinish{{}, {kScratch, message(2, Form::partial)}, {kOutput}};

bool moves(std::vector<Step> steps, bool in_place) {
  keep_partials_in_output(steps, 1, in_place);
  return steps.back().sources.front().place == Place::output;
}

TEST(Partials, ReplaceOnlyInputThatNobodyNeeds) {
  EXPECT_TRUE(moves({kAddInput, kFinish}, /*in_place=*/true));
  for (const std::vector<Step>& steps : {std::vector{kSendInput, kAddInput, kFinish},
                                         std::vector{kAddOnlyMessages, kSendInput, kFinish}}) {
    EXPECT_TRUE(moves(steps, /*in_place=*/false));
    EXPECT_FALSE(moves(steps, /*in_place=*/true));
  }
}

}  // namespace
}  // namespace ringway::exec

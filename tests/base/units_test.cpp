#include "base/units.hpp"

#include "base/names.hpp"
#include "support/job.hpp"

namespace ringway::test {
namespace {

using namespace std::chrono_literals;

TEST(Units, SizesAreReadAsPeopleTypeThem) {
  EXPECT_EQ(parse_bytes("-b", "8"), 8);
  EXPECT_EQ(parse_bytes("-b", "64k"), 65536);
  EXPECT_EQ(parse_bytes("-b", " 1.5 GiB\r\n"), 1'610'612'736);
  EXPECT_EQ(parse_bytes("-b", "2MB"), 2'000'000);
  for (const char* text : {"", "K", "-1", "1X", "1,5K", "nan", "inf", "1e30", "8-"}) {
    EXPECT_THAT(error_of([&] { parse_bytes("-b", text); }),
                fails_with(ErrorCode::invalid_argument, std::string("-b '") + text + "'"));
  }
}

TEST(Units, DurationsAreReadAsPeopleTypeThem) {
  EXPECT_EQ(parse_duration("-T", "2s"), 2s);
  EXPECT_EQ(parse_duration("-T", "0.25"), 250ms);
  EXPECT_EQ(parse_duration("-T", "10 MIN"), 10min);
  for (const char* text : {"0", "-2s", "soon", "2 fortnights", "9000h"}) {
    EXPECT_THAT(error_of([&] { parse_duration("-T", text); }),
                fails_with(ErrorCode::invalid_argument, text));
  }
}

TEST(Names, IgnoreCaseAndSeparatorsAndListTheChoices) {
  EXPECT_EQ(parse_name<Algorithm>("it", "Halving_Doubling"), Algorithm::halving_doubling);
  EXPECT_THAT(error_of([] { parse_name<Transport>("it", "udp"); }),
              fails_with(ErrorCode::invalid_argument, "choose from auto, tcp, ucx"));
}

}  // namespace
}  // namespace ringway::test

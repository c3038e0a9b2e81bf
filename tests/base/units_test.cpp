// Tests the parsers of sizes, durations, rates and names.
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

TEST(Units, RatesAreBitsOrBytesAndNeverAGuess) {
  for (const char* text : {"400Gbit/s", "400 Gbps", "400gbps", "400Gb/s", "0.4Tbit", "50GB/s",
                           "50000 MBps", "4e11bit/s"}) {
    EXPECT_EQ(parse_rate("-B", text).bytes_per_second(), 50e9) << text;
  }
  EXPECT_EQ(parse_rate("-B", "1GiB/s").bytes_per_second(), kGiB);
  for (const char* text : {"400", "400G", "400gb", "400GB", "400gb/s", "400GBPS"}) {
    EXPECT_THAT(
        error_of([&] { parse_rate("-B", text); }),
        fails_with(ErrorCode::invalid_argument, "400Gbit/s (50 GB/s) or 400GB/s (3200 Gbit/s)"));
  }
  for (const char* text : {"", "Gbit/s", "0GB/s", "-1GB/s", "infGB/s", "400Gbit/h", "fast"}) {
    EXPECT_THAT(error_of([&] { parse_rate("-B", text); }),
                fails_with(ErrorCode::invalid_argument, "is not a rate"));
  }
}

TEST(Names, IgnoreCaseAndSeparatorsAndListTheChoices) {
  EXPECT_EQ(parse_name<Algorithm>("it", "Halving_Doubling"), Algorithm::halving_doubling);
  EXPECT_THAT(error_of([] { parse_name<Transport>("it", "udp"); }),
              fails_with(ErrorCode::invalid_argument, "choose from auto, tcp, ucx"));
}

}  // namespace
}  // namespace ringway::test

// Tests the parsing of addresses and port ranges, and the selection and pairing of interfaces.
#include "os/interfaces.hpp"
#include "support/job.hpp"

namespace ringway::test {
namespace {

using Texts = std::vector<std::string>;

os::Rail rail(const char* address, int prefix) { return {os::Address::parse(address), prefix}; }

TEST(Address, ParsesHostsAndPorts) {
  const auto read = [](const char* text) {
    const os::HostAndPort place = os::HostAndPort::parse(text);
    return place.host + " " + std::to_string(place.port);
  };
  EXPECT_EQ(read("node-1:80"), "node-1 80");
  EXPECT_EQ(read("node-1"), "node-1 0");
  EXPECT_EQ(read("[fd00::1]:80"), "fd00::1 80");
  EXPECT_EQ(read("[::1]"), "::1 0");
  EXPECT_EQ(read("fd00::1"), "fd00::1 0");
  EXPECT_EQ(os::Address::parse("[::ffff:10.0.0.1]:5").text(), "10.0.0.1:5");
  for (const char* wrong : {"", ":80", "a:", "a:0", "a:65536", "[::1", "tcp://a:1", "[]:1"}) {
    EXPECT_THAT(error_of([&] { read(wrong); }), fails_with(ErrorCode::invalid_argument, "address"))
        << wrong;
  }
}

TEST(PortRange, WrapsAroundAndRejectsInvalidRanges) {
  EXPECT_EQ(os::PortRange::parse("ports", "10-12").consecutive(5, 8), (std::vector{12, 10, 11}));
  EXPECT_EQ(os::PortRange::parse("ports", "10:19").consecutive(0, 2), (std::vector{10, 11}));
  for (const char* wrong : {"12-10", "0-5", "1-70000", "1-2-3", "5-", "-5", "any"}) {
    EXPECT_THAT(error_of([&] { os::PortRange::parse("ports", wrong); }),
                fails_with(ErrorCode::invalid_argument, "ports"))
        << wrong;
  }
}

TEST(Interfaces, AreSelectedByNameOrByAddress) {
  const std::vector<os::Interface> host{
      {"lo", rail("127.0.0.1", 8)},        {"eth10", rail("10.0.10.1", 24)},
      {"eth1", rail("fd00::1", 64)},       {"eth1", rail("10.0.1.1", 24)},
      {"docker0", rail("172.17.0.1", 16)}, {"ib0", rail("10.9.0.1", 16)}};
  const std::vector<std::pair<const char*, Texts>> cases{{"eth", {"10.0.1.1", "10.0.10.1"}},
                                                         {"=eth1", {"10.0.1.1"}},
                                                         {"ib, eth10,", {"10.9.0.1", "10.0.10.1"}},
                                                         {"^docker,eth", {"10.9.0.1"}},
                                                         {"^=eth1,docker0,ib0", {"10.0.10.1"}},
                                                         {"^docker,eth,ib", {"127.0.0.1"}},
                                                         {"10.0.10.1", {"10.0.10.1"}},
                                                         {"10.0.0.0/21", {"10.0.1.1"}},
                                                         {"::/0", {"fd00::1"}}};
  for (const auto& [list, expected] : cases) {
    Texts chosen;
    for (const os::Rail& each : os::select_rails(list, host)) chosen.push_back(each.address.text());
    EXPECT_EQ(chosen, expected) << list;
  }
  EXPECT_THAT(error_of([&] { os::select_rails("=eth", host); }),
              fails_with(ErrorCode::invalid_argument, "ib0 (10.9.0.1/16)"));
  EXPECT_THAT(error_of([&] { os::select_rails("10.0.0.0/33", host); }),
              fails_with(ErrorCode::invalid_argument, "subnet"));
}

TEST(Interfaces, PairBySubnetOrElseInOrder) {
  const auto pair = [](const std::vector<os::Rail>& from, const std::vector<os::Rail>& to) {
    Texts routes;
    for (const os::Route& route : os::pair_rails(from, to)) {
      routes.push_back((route.from ? route.from->text() : "any") + ">" + route.to.text());
    }
    return routes;
  };
  const std::vector ours{rail("172.17.0.1", 16), rail("10.0.0.1", 24), rail("10.1.0.1", 24)};
  EXPECT_EQ(pair(ours, {rail("172.17.0.1", 16), rail("10.1.0.2", 24), rail("10.0.0.2", 24)}),
            (Texts{"10.0.0.1>10.0.0.2", "10.1.0.1>10.1.0.2"}));
  EXPECT_EQ(pair(ours, {rail("172.17.0.1", 16), rail("10.0.7.2", 24), rail("10.1.7.2", 24)}),
            (Texts{"10.0.0.1>10.0.7.2", "10.1.0.1>10.1.7.2"}));
  EXPECT_EQ(pair(ours, {rail("10.5.0.2", 24), rail("10.1.0.2", 24)}), Texts{"any>10.1.0.2"});
  EXPECT_EQ(pair(ours, ours), Texts{"any>172.17.0.1"});
}

}  // namespace
}  // namespace ringway::test

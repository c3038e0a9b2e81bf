// Tests the passing of a shared file between processes.
#include "os/file_inbox.hpp"

#include <unistd.h>

#include "os/shared_file.hpp"
#include "support/job.hpp"

namespace ringway::test {
namespace {

using namespace std::chrono_literals;

TEST(FileInbox, RefusesAnotherUserInBothDirections) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root, to act as another user";
  os::FileInbox ours;
  ASSERT_EQ(seteuid(65534), 0);
  os::FileInbox theirs;
  const bool they_deliver = os::FileInbox::deliver(os::create_shared_file(), ours.name());
  ASSERT_EQ(seteuid(0), 0);
  EXPECT_FALSE(they_deliver);
  EXPECT_FALSE(ours.collect(10ms));
  EXPECT_FALSE(os::FileInbox::deliver(os::create_shared_file(), theirs.name()));
  EXPECT_FALSE(theirs.collect(10ms));

  EXPECT_TRUE(os::FileInbox::deliver(os::create_shared_file(), ours.name()));
  EXPECT_TRUE(ours.collect(1s));
}

}  // namespace
}  // namespace ringway::test

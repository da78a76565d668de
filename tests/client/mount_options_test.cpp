#include "client/fuse/mount_options.h"

#include "tests/support/testing.h"

namespace sanfs::test {
namespace {

using client::MountOptions;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(MountOptions, ReadsServersPatternsAndWhatFstabAdds) {
  const auto options = must(MountOptions::parse(
      "one,[::1]:99:/",
      "defaults,devices=/dev/sd*,/dev/nvme*,ro,key=/a=b,_netdev,x-systemd.automount"));
  ASSERT_EQ(options.servers.size(), 2);
  EXPECT_EQ(options.servers[0].text(), "one:7410");
  EXPECT_EQ(options.servers[1].text(), "[::1]:99");
  EXPECT_THAT(options.device_patterns, ElementsAre("/dev/sd*", "/dev/nvme*"));
  EXPECT_THAT(options.kernel_options, ElementsAre("ro"));
  EXPECT_EQ(options.key_file, "/a=b");
}

TEST(MountOptions, OnlyAWritableMountKeepsAccessTimes) {
  for (const auto& [options, keeps] : std::map<std::string, bool>{
           {"", true}, {"ro", false}, {"noatime", false}, {"ro,rw,noatime,relatime", true}}) {
    EXPECT_EQ(must(MountOptions::parse("host:/", options)).access_times.of_files, keeps) << options;
  }
}

TEST(MountOptions, NosuidHasTheLastWord) {
  EXPECT_THAT(must(MountOptions::parse("host:/", "nosuid,allow_suid")).kernel_options,
              ElementsAre("suid", "nosuid"));
}

TEST(MountOptions, NamesWhatIsWrong) {
  EXPECT_THAT(message_of(MountOptions::parse("host", "")), HasSubstr("write HOST:/"));
  EXPECT_THAT(message_of(MountOptions::parse("host:70000:/", "")), HasSubstr("not an address"));
  EXPECT_THAT(message_of(MountOptions::parse(":/", "")), HasSubstr("address is missing"));
  EXPECT_THAT(message_of(MountOptions::parse("host:/", "inodes=5")), HasSubstr("from 1024"));
  EXPECT_THAT(message_of(MountOptions::parse("host:/", "buffers=1M")), HasSubstr("at least 8"));
  EXPECT_THAT(message_of(MountOptions::parse("host:/", "pool=1M")), HasSubstr("at least 4"));
  EXPECT_THAT(message_of(MountOptions::parse("host:/", "pool=1G,pool_consistency=lax")),
              HasSubstr("strong or weak"));
  EXPECT_THAT(message_of(MountOptions::parse("host:/", "pool_consistency=weak")),
              HasSubstr("need pool=SIZE"));
  EXPECT_THAT(message_of(MountOptions::parse("host:/", "kye=k")), HasSubstr("'kye=k'"));
}

}  // namespace
}  // namespace sanfs::test

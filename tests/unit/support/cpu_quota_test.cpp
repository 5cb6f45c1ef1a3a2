#include "support/system/cpu_quota.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace kiln {
namespace {

class CpuQuota : public testing::Test {
 protected:
  ~CpuQuota() override { std::filesystem::remove_all(root_); }

  void write(const std::string& path, const std::string& line) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path, std::ios::app) << line << '\n';
  }

  std::optional<int64_t> quota() const { return cpu_quota(root_); }

 private:
  std::string root_ = testing::TempDir() + "kiln_quota_" + std::to_string(getpid());
};

TEST_F(CpuQuota, IsAbsentWithoutControlGroups) {
  EXPECT_EQ(quota(), std::nullopt);
}

TEST_F(CpuQuota, IsTheTightestOfAGroupAndThoseAboveIt) {
  write("/proc/self/mountinfo", "29 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw");
  write("/proc/self/cgroup", "0::/pods/pod:1/box");
  write("/sys/fs/cgroup/pods/pod:1/box/cpu.max", "max 100000");
  write("/sys/fs/cgroup/pods/other/cpu.max", "100000 100000");
  EXPECT_EQ(quota(), std::nullopt);
  write("/sys/fs/cgroup/pods/cpu.max", "800000 100000");
  EXPECT_EQ(quota(), 8);
  write("/sys/fs/cgroup/pods/pod:1/cpu.max", "250000 100000");
  EXPECT_EQ(quota(), 3);
}

TEST_F(CpuQuota, IsFoundAtTheTopOfANamespace) {
  write("/proc/self/mountinfo", "29 23 0:26 / /sys/fs/cgroup ro - cgroup2 cgroup rw");
  write("/proc/self/cgroup", "0::/");
  write("/sys/fs/cgroup/cpu.max", "50000 100000");
  EXPECT_EQ(quota(), 1);
}

TEST_F(CpuQuota, IsFoundInVersion1WhereOnlyTheContainersGroupIsMounted) {
  write("/proc/self/mountinfo", "30 23 0:27 /docker/a /cg/cpuset ro - cgroup cgroup rw,cpuset");
  write("/proc/self/mountinfo", "31 23 0:28 /docker/a /cg/cpu ro - cgroup cgroup rw,cpu,cpuacct");
  write("/proc/self/cgroup", "5:cpuset:/elsewhere");
  write("/proc/self/cgroup", "4:cpu,cpuacct:/docker/a/job");
  write("/cg/cpu/cpu.cfs_quota_us", "-1");
  write("/cg/cpu/cpu.cfs_period_us", "100000");
  EXPECT_EQ(quota(), std::nullopt);
  write("/cg/cpu/job/cpu.cfs_quota_us", "200000");
  write("/cg/cpu/job/cpu.cfs_period_us", "100000");
  EXPECT_EQ(quota(), 2);
}

}  // namespace
}  // namespace kiln

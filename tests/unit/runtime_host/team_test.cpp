#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

extern "C" {
#include "runtime/core/team.h"
}

namespace {

constexpr int kThreads = 4;

class TeamTest : public testing::Test {
 protected:
  TeamTest() { kiln_team_start(team, kThreads, scratch.data(), 1); }
  ~TeamTest() override {
    kiln_team_stop(team);
    std::free(team);
  }

  /// Calls `work(first, end, scratch)` for stretches of the tasks.
  template <typename Work>
  int32_t run(int64_t tasks, const Work& work) {
    const auto call = [](const void* erased, int64_t first, int64_t end, void* memory) -> int32_t {
      return (*static_cast<const Work*>(erased))(first, end, static_cast<char*>(memory));
    };
    return kiln_team_run(team, call, &work, tasks);
  }

  std::array<char, kThreads> scratch{};
  kiln_team* team = static_cast<kiln_team*>(std::aligned_alloc(64, kiln_team_bytes(kThreads)));
};

/// Whether `condition` comes to hold. The limit only keeps a failure from hanging.
bool eventually(const auto& condition) {
  for (int attempt = 0; attempt < 60000 && !condition(); ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return condition();
}

int waking_threads() {
  int count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string status;
    std::getline(std::ifstream(task.path() / "stat"), status);
    count += status.find(") S ") == std::string::npos ? 1 : 0;
  }
  return count;
}

TEST_F(TeamTest, DoesEveryTaskOnce) {
  for (int64_t tasks = 0; tasks < 200; ++tasks) {
    std::vector<std::atomic<int>> counts(tasks);
    EXPECT_EQ(0, run(tasks, [&](int64_t first, int64_t end, char*) {
                for (int64_t task = first; task < end; ++task) {
                  ++counts.at(task);
                }
                return 0;
              }));
    for (const std::atomic<int>& count : counts) {
      ASSERT_EQ(count, 1);
    }
  }
}

TEST_F(TeamTest, ReportsAFailureAndThenForgetsIt) {
  EXPECT_EQ(7, run(100, [](int64_t, int64_t end, char*) { return end == 100 ? 7 : 0; }));
  EXPECT_EQ(0, run(100, [](int64_t, int64_t, char*) { return 0; }));
}

TEST_F(TeamTest, SleepsWhenIdleAndWakesWithSeparateScratch) {
  ASSERT_TRUE(eventually([] { return waking_threads() == 1; }));
  std::atomic<int> arrived = 0;
  const auto meet = [&](int64_t, int64_t, char* memory) {
    ++*memory;
    ++arrived;
    return eventually([&] { return arrived == kThreads; }) ? 0 : 1;
  };
  EXPECT_EQ(0, run(kThreads, meet));
  EXPECT_EQ(scratch, (std::array<char, kThreads>{1, 1, 1, 1}));
  EXPECT_TRUE(eventually([] { return waking_threads() == 1; }));
}

}  // namespace

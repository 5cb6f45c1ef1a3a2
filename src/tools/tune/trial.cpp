#include "tools/tune/trial.h"

#include <algorithm>
#include <chrono>

#include "support/interrupt.h"

namespace kiln {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kTurn = std::chrono::milliseconds(5);
constexpr auto kRace = std::chrono::milliseconds(500);
constexpr size_t kFewestRounds = 5;
constexpr double kClearWin = 0.985;

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[static_cast<size_t>(share * static_cast<double>(values.size()))];
}

}  // namespace

Trial::Trial(const CompiledLibrary& library, int threads)
    : layers_(library.layers),
      session_(NativeLibrary::from_memory(library.binary.joined(), kPrefix), threads) {}

Trial::Times Trial::time(const std::vector<Array>& inputs) {
  session_.reset();
  session_.run(inputs);
  Times fastest;
  for (const auto end = Clock::now() + kTurn; fastest.empty() || Clock::now() < end;) {
    session_.reset();
    const std::vector<KernelProfile> before = session_.profile();
    const Clock::time_point start = Clock::now();
    session_.run(inputs);
    Times times{{"", std::chrono::duration<double>(Clock::now() - start).count()}};
    const std::vector<KernelProfile> after = session_.profile();
    for (size_t i = 0; i < after.size(); ++i) {
      if (const std::string& key = layers_.at(i).key; !key.empty()) {
        times[key] += after[i].seconds - before[i].seconds;
      }
    }
    for (const auto& [key, seconds] : times) {
      double& least = fastest.try_emplace(key, seconds).first->second;
      least = std::min(least, seconds);
    }
  }
  return fastest;
}

std::map<std::string, Contest> race(Trial& holder, Trial& challenger,
                                    const std::vector<Array>& inputs) {
  std::map<std::string, std::vector<double>> ratios;
  std::map<std::string, std::vector<double>> held;
  for (const auto end = Clock::now() + kRace;
       ratios[""].size() < kFewestRounds || Clock::now() < end;) {
    stop_if_interrupted();
    const Trial::Times first = holder.time(inputs);
    Trial::Times second = challenger.time(inputs);
    for (const auto& [key, seconds] : first) {
      // A layer in a branch that is not taken has no time.
      ratios[key].push_back(seconds > 0 && second[key] > 0 ? second[key] / seconds : 1);
      held[key].push_back(seconds);
    }
  }
  std::map<std::string, Contest> contests;
  for (const auto& [key, values] : ratios) {
    const double ratio = quantile(values, 0.5);
    contests[key] = {ratio, ratio < kClearWin && quantile(values, 0.7) < 1,
                     quantile(held[key], 0.5)};
  }
  return contests;
}

}  // namespace kiln

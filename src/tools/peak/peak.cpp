#include "tools/peak/peak.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>
#include <vector>

#include "execute/loaded_function.h"
#include "kernels/tiles/multiply_tile.h"
#include "target/find_target.h"

namespace kiln {
namespace {

using Clock = std::chrono::steady_clock;
/// Room for every vector register.
using Memory = std::array<std::byte, 32 * 64>;

/// A function of (memory, steps). Each step does the instruction once for each of `chains` sums.
loops::Module make_loop(const Multiply& multiply, int chains) {
  loops::Module module{{{"peak"}}};
  loops::Builder b(module.functions[0]);
  const loops::Expr memory = b.parameter(loops::kPointer);
  const loops::Expr steps = b.parameter(loops::kIndex);
  const loops::Expr weights =
      b.load({multiply.types.right, multiply.lanes * multiply.depth}, memory);
  const auto place = [&](int chain) { return offset(memory, chain * multiply.sum_bytes()); };
  std::vector<loops::Variable> sums(chains);
  for (int chain = 0; chain < chains; ++chain) {
    sums[chain] = b.variable(b.load({multiply.types.sums, multiply.lanes}, place(chain)));
  }
  b.loop(steps, [&](loops::Expr) {
    // Each sum is its own left operand, or the products would be taken out of the loop.
    for (const loops::Variable& sum : sums) {
      sum.set(kernels::multiply_once(multiply, sum.get(), sum.get(), weights));
    }
  });
  for (int chain = 0; chain < chains; ++chain) {
    b.store(place(chain), sums[chain].get());
  }
  return module;
}

/// From when the first thread starts to when the last one ends.
double time_loop(const LoadedFunction& loop, int64_t steps, int threads) {
  std::vector<Clock::time_point> starts(threads);
  std::vector<Clock::time_point> ends(threads);
  std::vector<std::jthread> team;
  team.reserve(threads);
  for (int i = 0; i < threads; ++i) {
    team.emplace_back([&, i] {
      starts[i] = Clock::now();
      Memory zeros{};
      loop(zeros.data(), steps);
      ends[i] = Clock::now();
    });
  }
  team.clear();
  return std::chrono::duration<double>(std::ranges::max(ends) - std::ranges::min(starts)).count();
}

/// The best of several short trials, since other programs only ever slow one down.
Peak measure(const Multiply& multiply, const Target& target, int threads) {
  constexpr int64_t kSteps = 500'000;
  constexpr int kTrials = 20;
  // One register has the weights, and one a product that is still to be added.
  const int chains = target.vector_registers - 2;
  const LoadedFunction loop(make_loop(multiply, chains), target);
  double seconds = time_loop(loop, kSteps, threads);
  for (int trial = 1; trial < kTrials; ++trial) {
    seconds = std::min(seconds, time_loop(loop, kSteps, threads));
  }
  const double multiply_adds = double{kSteps} * chains * multiply.lanes * multiply.depth * threads;
  return {2e-9 * multiply_adds / seconds, std::string(multiply.name)};
}

}  // namespace

Peaks measure_peaks(int threads) {
  const Target host = find_target("host");
  const Multiply* bytes = host.find_multiply(DType::Int8);
  return {measure(host.multiply_for(DType::Float32), host, threads),
          measure(bytes != nullptr ? *bytes : host.multiply_for(DType::Int16), host, threads)};
}

}  // namespace kiln

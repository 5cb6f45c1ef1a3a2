#include <algorithm>
#include <chrono>

#include "cli/commands.h"
#include "cli/job.h"
#include "cli/progress.h"
#include "cli/reports.h"
#include "cli/text.h"
#include "front/front.h"

namespace kiln::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kBudgetSeconds = 1;
constexpr size_t kFewestRuns = 5;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// The time of each run, and of each kernel in each run.
struct Samples {
  std::vector<double> runs;
  std::vector<std::vector<double>> kernels;
};

Samples time_runs(Session& session, const NamedArrays& inputs, std::optional<int> runs) {
  std::vector<KernelProfile> before = session.profile();
  Samples samples{.kernels = std::vector<std::vector<double>>(before.size())};
  const Clock::time_point begin = Clock::now();
  while (runs ? std::ssize(samples.runs) < *runs
              : samples.runs.size() < kFewestRuns || seconds_since(begin) < kBudgetSeconds) {
    const Clock::time_point start = Clock::now();
    session.run_named(inputs);
    samples.runs.push_back(seconds_since(start));
    if (!before.empty()) {
      std::vector<KernelProfile> after = session.profile();
      for (size_t i = 0; i < before.size(); ++i) {
        samples.kernels[i].push_back(after.at(i).seconds - before[i].seconds);
      }
      before = std::move(after);
    }
  }
  return samples;
}

/// Earlier steps only prepare the state; the last one is timed.
Benchmark measure(const Job& job, std::optional<int> runs) {
  Session session(job.model);
  const Clock::time_point start = Clock::now();
  run_steps(session, job.steps);
  Benchmark result{.threads = job.options.threads, .first = seconds_since(start)};

  const Progress progress("Timing");
  auto [times, kernel_times] = time_runs(session, job.steps.back(), runs);
  std::ranges::sort(times);
  result.runs = static_cast<int>(times.size());
  result.minimum = times.front();
  result.median = times[times.size() / 2];
  result.percentile_90 = times[times.size() * 9 / 10];

  result.kernels = session.profile();
  for (size_t i = 0; i < result.kernels.size(); ++i) {
    // The median, since a mean would charge a kernel for the times when another program ran.
    std::ranges::sort(kernel_times.at(i));
    result.kernels[i].seconds = kernel_times[i][times.size() / 2];
    result.all_kernels += result.kernels[i].seconds;
  }
  std::ranges::stable_sort(result.kernels, std::ranges::greater(), &KernelProfile::seconds);
  if (job.options.profile) {
    result.peaks = measure_peaks(job.options.threads);
  }
  return result;
}

void print_kernels(const Benchmark& result) {
  std::vector<std::vector<std::string>> rows = {
      {"time", "share", "GFLOP/s", "of peak", "operands", "kernel", "node"}};
  for (const KernelProfile& kernel : result.kernels) {
    const std::optional<double> rate = Benchmark::gigaflops_of(kernel);
    const std::optional<double> of_peak = result.share_of_peak(kernel);
    rows.push_back({format_seconds(kernel.seconds),
                    fmt::format("{:.1f}%", 100 * result.share_of(kernel)),
                    rate ? fmt::format("{:.1f}", *rate) : "",
                    of_peak ? fmt::format("{:.0f}%", 100 * *of_peak) : "",
                    rate ? std::string(name_of(kernel.operands)) : "", kernel.kind, kernel.name});
  }
  fmt::print("\n");
  print_table(rows, ">>>><<<");
}

void print_peaks(const Benchmark& result) {
  const auto& [float32, integer] = result.peaks.value();
  fmt::print("\nfloat32 peak: {:.1f} GFLOP/s, with {}\n", float32.operations, float32.instruction);
  const auto uses_integers = [](const KernelProfile& kernel) {
    return is_integer(kernel.operands);
  };
  if (std::ranges::any_of(result.kernels, uses_integers)) {
    fmt::print("integer peak: {:.1f} GOP/s, with {}; integer kernels count those operations\n",
               integer.operations, integer.instruction);
  }
  const auto is_winograd = [](const KernelProfile& kernel) {
    return kernel.kind.starts_with("winograd");
  };
  if (std::ranges::any_of(result.kernels, is_winograd)) {
    fmt::print("Winograd is credited with the work of a direct convolution, so it may pass 100%\n");
  }
  const auto is_staged = [](const KernelProfile& kernel) {
    return kernel.kind.ends_with("_tiles") || kernel.kind.ends_with("_bfloat16");
  };
  if (std::ranges::any_of(result.kernels, is_staged)) {
    fmt::print("Products on tiles or in bfloat16 use other instructions, so they may pass 100%\n");
  }
}

void print_benchmark(const Benchmark& result) {
  fmt::print("median {}, fastest {}, 90th percentile {} ({} runs on {} thread{})\n",
             format_seconds(result.median), format_seconds(result.minimum),
             format_seconds(result.percentile_90), result.runs, result.threads,
             result.threads == 1 ? "" : "s");
  fmt::print("first run, with compiling or loading: {}\n", format_seconds(result.first));
  if (!result.kernels.empty()) {
    print_kernels(result);
    print_peaks(result);
  }
}

}  // namespace

int bench_command(const Arguments& arguments) {
  if (arguments.options.profile && arguments.options.backend != Backend::Native) {
    fail("--profile times compiled kernels, so it needs the native backend");
  }
  Job job = load_job(arguments);
  seed_missing_inputs(job);
  const Benchmark result = measure(job, arguments.runs);
  if (arguments.json) {
    fmt::print("{}\n", to_json(result));
  } else {
    print_benchmark(result);
  }
  return kSuccess;
}

}  // namespace kiln::cli

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "front/front.h"
#include "kiln/kiln.h"

namespace kiln::cli {

struct Inspection {
  /// Its outputs are the inferred ones, if the model could be imported.
  ModelInfo info;
  std::optional<Analysis> analysis;
  /// Why there is no analysis.
  std::string problem;
  std::optional<std::vector<NodeInfo>> nodes;
  /// Where only the first dimensions of inputs are open, the count with 1 for those.
  std::optional<int64_t> multiply_adds_per_example;
  /// Those of the inputs that have a default value.
  std::vector<std::string> optional_inputs;
};

/// Times are in seconds, for one run.
struct Benchmark {
  int threads = 1;
  int runs = 0;
  /// Includes compiling, or loading from the cache.
  double first = 0;
  double minimum = 0;
  double median = 0;
  double percentile_90 = 0;
  /// Slowest first.
  std::vector<KernelProfile> kernels;
  double all_kernels = 0;
  std::optional<Peaks> peaks;

  double share_of(const KernelProfile& kernel) const;
  /// Nothing if the kernel's work is not known.
  static std::optional<double> gigaflops_of(const KernelProfile& kernel);
  /// The same over the peak for its operands. Nothing for types whose peak is not measured.
  std::optional<double> share_of_peak(const KernelProfile& kernel) const;
};

std::string to_json(const Inspection& inspection);
std::string to_json(const Benchmark& benchmark);
std::string to_json(const Verification& verification);
std::string to_json(const CompileReport& report);
std::string to_json(const QuantizeReport& report);
std::string to_json(const CacheUsage& usage);
/// `outputs` describes each result.
std::string to_json(const NamedArrays& results, const std::vector<TensorInfo>& outputs);

}  // namespace kiln::cli

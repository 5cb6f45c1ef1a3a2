#pragma once

#include <optional>
#include <string>
#include <vector>

#include "import/common/wrapped_source.h"
#include "model/loaded_model.h"

namespace kiln {

/// A tensor of the model's file that compiled code can be asked for.
struct Probe {
  /// The last place of a tensor that is an output, or is written to state.
  static constexpr int kEnd = INT32_MAX;

  std::string scope;
  std::string node;
  std::string op;
  std::string tensor;
  bool is_quantized = false;
  /// The places in the imported graph's body where it is computed and last read.
  int first = 0;
  int last = 0;
  /// Which outputs of the model it is.
  std::vector<size_t> outputs;
};

/// A model whose graphs give some inner tensors in place of its outputs. Its summary still has the
/// outputs, so run it by position. Only one thread may use it.
class ProbedSource : public WrappedSource {
 public:
  /// Without `probes`, the first import chooses every tensor that it computes outside loops and
  /// branches, in running order.
  ProbedSource(const Model& model, std::optional<std::vector<Probe>> probes)
      : WrappedSource(loaded(model).shared_source()), probes_(std::move(probes)) {}

  std::vector<Probe> probes() const { return probes_.value_or(std::vector<Probe>()); }

  Graph import(const ImportOptions& options) const override;
  std::vector<std::string_view> content() const override;

 private:
  mutable std::optional<std::vector<Probe>> probes_;
};

}  // namespace kiln

#pragma once

#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "import/common/source.h"
#include "import/tensorflow/flow/dataflow.h"

namespace kiln::tf {

/// The functions of a graph, each pruned to what its callers use. For one thread.
class FunctionLibrary {
 public:
  explicit FunctionLibrary(const Functions& functions)
      : functions_(functions), effects_(functions) {}

  bool has(std::string_view name) const { return functions_.contains(name); }

  const Functions& functions() const { return functions_; }
  Effects& effects() { return effects_; }

  /// What the function needs, when `caller` calls it, for its effects and for the `results` at
  /// these positions. It is trimmed.
  const Dataflow& dataflow(const FlowNode& caller, std::string_view name,
                           const std::vector<int>& results);

  /// As in trim.h, with the arguments that functions ignore.
  void trim(Dataflow& flow);

  /// The positions, ascending, of the values that a While node must carry: those that reach a
  /// used output, the condition or an effect.
  std::vector<int> live_loop_values(const FlowNode& node);

  /// Whether the function returns its argument at `position` as its result at `position`.
  bool passes_through(std::string_view name, int position, int depth = 0);

  /// The ops of `flow` and of the functions that it calls.
  std::vector<OpUse> count_ops(const Dataflow& flow);

  /// Whether the node and all that it calls are supported.
  bool is_supported(const FlowNode& node);

  /// Throws Error if `flow` is recursive, or past a limit once its calls are inlined.
  void check_calls(const Dataflow& flow);

 private:
  const proto::FunctionDef& definition(std::string_view name) const;
  const NodeIndex& index(std::string_view name);
  SourceTensor result(std::string_view name, int position);
  std::vector<const Dataflow*> callees(const FlowNode& node);
  std::vector<int> ignored_inputs(const FlowNode& node);
  Dataflow prune_function(std::string_view name, const std::vector<int>& results,
                          bool with_loose_effects);

  const Functions& functions_;
  Effects effects_;
  int trim_depth_ = 0;
  std::map<const proto::FunctionDef*, NodeIndex> indices_;
  std::map<std::tuple<const proto::FunctionDef*, std::vector<int>, bool>, Dataflow> dataflows_;
};

}  // namespace kiln::tf

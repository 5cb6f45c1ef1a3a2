#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "import/common/source.h"
#include "import/tensorflow/dataflow.h"

namespace kiln::tf {

/// The functions of a graph, each pruned to what its callers use. For one thread.
class FunctionLibrary {
 public:
  explicit FunctionLibrary(const Functions& functions) : functions_(functions) {}

  bool has(std::string_view name) const { return functions_.contains(name); }

  /// What the function needs for its effects and for the `results` at these positions.
  const Dataflow& dataflow(std::string_view name, const std::vector<int>& results);

  /// The positions, ascending, of the values that a While node must carry: those that reach a
  /// used output, the condition or an effect.
  std::vector<int> live_loop_values(const FlowNode& node);

  /// Whether the function returns its argument at `position` as its result at `position`.
  bool passes_through(std::string_view name, int position, int depth = 0);

  /// The ops of `flow` and of the functions that it calls.
  std::vector<OpUse> count_ops(const Dataflow& flow);

  /// Throws Error if `flow` is recursive, or past a limit once its calls are inlined.
  void check_calls(const Dataflow& flow);

 private:
  const proto::FunctionDef& definition(std::string_view name) const;
  const NodeIndex& index(std::string_view name);
  SourceTensor result(std::string_view name, int position);
  std::vector<const Dataflow*> callees(const FlowNode& node);

  const Functions& functions_;
  std::map<const proto::FunctionDef*, NodeIndex> indices_;
  std::map<std::pair<const proto::FunctionDef*, std::vector<int>>, Dataflow> dataflows_;
};

}  // namespace kiln::tf

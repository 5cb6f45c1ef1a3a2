#include "import/tensorflow/select/bare_outputs.h"

#include <algorithm>
#include <array>

#include "import/common/inlining.h"
#include "import/tensorflow/file/messages.h"
#include "import/tensorflow/flow/output_arguments.h"

namespace kiln::tf {
namespace {

enum class Likelihood : uint8_t { Never, IfNothingElse, Likely };

bool runs_only_for_effect(std::string_view op) {
  constexpr std::array<std::string_view, 14> kPrefixes{
      "NoOp",          "Assert",          "Assign", "Apply",           "SparseApply",
      "ResourceApply", "ResourceScatter", "Save",   "Restore",         "MergeV2Checkpoints",
      "PrintV2",       "InitializeTable", "Queue",  "TensorArrayClose"};
  return op.ends_with("Summary") || std::ranges::any_of(kPrefixes, [&](std::string_view text) {
           return op.starts_with(text);
         });
}

bool yields_list(std::string_view op) {
  constexpr std::array<std::string_view, 7> kReads{"Concat", "Gather", "GetItem", "Length",
                                                   "Read",   "Size",   "Stack"};
  const auto contains = [&](std::string_view text) { return op.find(text) != op.npos; };
  return (contains("TensorList") || contains("TensorArray")) &&
         std::ranges::none_of(kReads, contains);
}

Likelihood likelihood_of_sink(const NodeIndex& nodes, int node) {
  const std::string_view name = nodes[node].name();
  if (runs_only_for_effect(nodes[node].op()) || name.starts_with("save/") ||
      name.starts_with("gradients/") || name.starts_with("report_uninitialized")) {
    return Likelihood::Never;
  }
  const std::optional<SourceTensor> origin =
      nodes[node].op() == "Identity" ? nodes.origin_of_input(node, 0) : SourceTensor{node, 0};
  const std::string_view op = origin ? std::string_view(nodes[origin->node].op()) : "";
  if (op == "Switch" || op == "_SwitchN" || op == "NextIteration" || op == "Enter" ||
      yields_list(op)) {
    return Likelihood::Never;
  }
  const bool is_source = op == "Const" || op.starts_with("Var") ||
                         (op.starts_with("Placeholder") && nodes[node].op() != "Identity");
  const bool is_leftover = nodes[node].op() == "Exit" || op == "ReadVariableOp" ||
                           op.ends_with("Initialized") || op.ends_with("InitializedOp");
  return is_source || is_leftover ? Likelihood::IfNothingElse : Likelihood::Likely;
}

}  // namespace

std::vector<SourceTensor> infer_outputs(const NodeIndex& nodes) {
  std::vector<Likelihood> likelihoods(nodes.size(), Likelihood::Never);
  const std::vector<std::vector<int>> readers = nodes.readers();
  Likelihood best = Likelihood::IfNothingElse;
  for (int node = 0; node < nodes.size(); ++node) {
    if (readers[node].empty()) {
      likelihoods[node] = likelihood_of_sink(nodes, node);
      best = std::max(best, likelihoods[node]);
    }
  }
  std::vector<SourceTensor> outputs;
  for (int node = 0; node < nodes.size(); ++node) {
    if (likelihoods[node] != best) {
      continue;
    }
    // The further outputs of these are for training, or for the graph's own use.
    const std::string& op = nodes[node].op();
    const bool has_one = op.starts_with("FusedBatchNorm") || op == "Merge";
    const int count = has_one ? 1 : output_count(SourceNode(nodes[node])).value_or(1);
    check_inlined(std::ssize(outputs) + count, 0);
    for (int index = 0; index < count; ++index) {
      outputs.push_back({node, index});
    }
  }
  return outputs;
}

}  // namespace kiln::tf

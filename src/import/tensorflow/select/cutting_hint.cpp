#include "import/tensorflow/select/cutting_hint.h"

#include <algorithm>
#include <set>

#include "import/tensorflow/flow/frames.h"
#include "support/error.h"
#include "support/system/shell.h"

namespace kiln::tf {
namespace {

class CutFinder {
 public:
  CutFinder(const SelectedGraph& selected, FunctionLibrary& library)
      : selected_(selected), flow_(selected.dataflow()), frames_(flow_) {
    // A node is blocked if it is unsupported, or reads from a blocked one what cannot be fed.
    std::vector<std::vector<int>> blocks(flow_.nodes.size());
    std::vector<int> unsupported;
    for (int number = 0; number < std::ssize(flow_.nodes); ++number) {
      const FlowNode& node = flow_.nodes[number];
      if (node.definition != nullptr && !node.is_idle && !library.is_supported(node)) {
        unsupported.push_back(number);
      }
      for (const Edge input : node.inputs) {
        if (!can_feed(input)) {
          blocks[input.node].push_back(number);
        }
      }
    }
    is_blocked_ = reachable(blocks, std::move(unsupported));
  }

  /// The tensors between the blocked nodes and the rest. None if an output is among them.
  std::vector<std::string> run() const {
    std::vector<std::vector<int>> sources(flow_.nodes.size());
    for (size_t number = 0; number < flow_.nodes.size(); ++number) {
      if (!is_blocked_[number]) {
        sources[number] = flow_.nodes[number].controls;
        for (const Edge input : flow_.nodes[number].inputs) {
          sources[number].push_back(input.node);
        }
      }
    }
    const std::vector<bool> is_needed = reachable(sources, flow_.results);
    std::set<std::string> names;
    for (size_t number = 0; number < flow_.nodes.size(); ++number) {
      const FlowNode& node = flow_.nodes[number];
      for (const Edge input : node.inputs) {
        if (!is_needed[number] || is_blocked_[number] || !is_blocked_[input.node]) {
          continue;
        }
        if (node.definition == nullptr) {
          return {};
        }
        names.insert(fmt::format("{}:{}", flow_.nodes[input.node].name, input.index));
      }
    }
    return {names.begin(), names.end()};
  }

 private:
  bool can_feed(Edge edge) const {
    const FlowNode& node = flow_.nodes[edge.node];
    const std::optional<int> source = selected_.nodes().find_node(node.name);
    const bool is_in_loop = frames_.home(edge.node) != 0 || frames_.role(edge.node) == Role::Enter;
    return source && !is_in_loop && selected_.types().of({*source, edge.index}).dtype;
  }

  const SelectedGraph& selected_;
  const Dataflow& flow_;
  Frames frames_;
  std::vector<bool> is_blocked_;
};

}  // namespace

std::string cutting_hint(const SelectedGraph& selected, FunctionLibrary& library) {
  constexpr size_t kMostTensors = 16;
  std::vector<std::string> names;
  try {
    names = CutFinder(selected, library).run();
    const SelectedGraph rest = selected.with_fed(names, library);
    const auto is_numeric = [](const DeclaredTensor& input) { return input.dtype.has_value(); };
    if (names.empty() || names.size() > kMostTensors ||
        !std::ranges::all_of(rest.summary().inputs, is_numeric) ||
        !std::ranges::all_of(library.count_ops(rest.dataflow()), &OpUse::supported)) {
      return "";
    }
  } catch (const Error&) {
    return "";  // The graph has other faults, and the unsupported ops are the first to report.
  }
  const bool are_several = names.size() > 1;
  std::string files;
  std::string shapes;
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string number = are_several ? std::to_string(i + 1) : "";
    files += " --input " + shell_word(fmt::format("{}=FILE{}.npy", names[i], number));
    shapes += " --shape " + shell_word(fmt::format("{}=SHAPE{}", names[i], number));
  }
  return fmt::format(
      "feed the tensor{} after them instead, as in{}\nhint: to compile or convert from there, "
      "use{}",
      are_several ? "s" : "", files, shapes);
}

}  // namespace kiln::tf

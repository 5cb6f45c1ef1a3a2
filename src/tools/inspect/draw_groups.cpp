#include "tools/inspect/draw_groups.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "graph/printer.h"
#include "model/analyze.h"
#include "passes/optimize.h"
#include "plan/legalize/legalize.h"
#include "plan/schedule/fuse.h"
#include "reference/fold.h"
#include "target/find_target.h"

namespace kiln {
namespace {

using Look = Diagram::Look;
using Nodes = std::vector<const Node*>;

/// Whether the node mostly needs no kernel that computes.
bool only_arranges(const Node& node) {
  return node.is<op::Reshape>() || node.is<op::Bitcast>() || node.is<op::Transpose>() ||
         node.is<op::Slice>() || node.is<op::Broadcast>() || node.is<op::Pad>() ||
         node.is<op::Concat>() || node.is<op::DimValues>() || node.is<op::ReadDims>();
}

Look look_of(const Node& node) {
  if (node.is<op::Conv>() || node.is<op::MatMul>() || node.is<op::NarrowMatMul>()) {
    return Look::Heavy;
  }
  return only_arranges(node) ? Look::Faint : Look::Plain;
}

/// As in "add, max, min".
std::string list_ops(const Nodes& nodes) {
  constexpr size_t kListed = 4;
  std::string text;
  for (size_t i = 0; i < std::min(nodes.size(), kListed); ++i) {
    text += (i > 0 ? ", " : "") + op_name(nodes[i]->op);
  }
  return nodes.size() > kListed ? fmt::format("{} and {} more", text, nodes.size() - kListed)
                                : text;
}

class GroupPainter {
 public:
  Diagram paint(const Graph& graph) {
    for (const auto& input : graph.body.parameters) {
      numbers_[input.get()] = diagram_.add_node("input", input->name, Look::Port);
    }
    paint(graph.body);
    for (size_t i = 0; i < graph.output_names.size(); ++i) {
      connect(graph.body.results[i],
              diagram_.add_node("output", graph.output_names[i], Look::Port));
    }
    return std::move(diagram_);
  }

 private:
  void paint(const Region& region) {
    for (const plan::Group& group : plan::fuse(region, /*is_enabled=*/true)) {
      const Node& root = *group.root;
      if (root.is<op::Constant>()) {
        continue;
      }
      if (!root.regions.empty()) {
        paint_control_flow(root);
      } else if (only_arranges(root)) {
        paint_together({&root});
      } else {
        diagram_.open_box(Diagram::Frame::Kernel, "");
        paint_by_source(group.prologue);
        if (group.anchor != nullptr) {
          paint_together({group.anchor});
        }
        paint_by_source(group.epilogue);
        diagram_.close_box();
      }
    }
  }

  void paint_control_flow(const Node& node) {
    const int number = paint_together({&node});
    const bool loops = node.is<op::While>();
    for (const Region& region : node.regions) {
      const bool is_first = &region == node.regions.data();
      const char* first = loops ? "condition" : "then";
      const char* second = loops ? "body" : "else";
      diagram_.open_box(Diagram::Frame::Scope, is_first ? first : second);
      for (const auto& parameter : region.parameters) {
        numbers_[parameter.get()] = number;
      }
      paint(region);
      diagram_.close_box();
      for (const Value result : region.results) {
        connect(result, number, /*leads_back=*/loops);
      }
    }
  }

  /// Neighbours that come from one node of the file share a shape.
  void paint_by_source(const Nodes& nodes) {
    for (auto start = nodes.begin(); start != nodes.end();) {
      const auto end = std::find_if(start, nodes.end(),
                                    [&](const Node* node) { return node->name != (*start)->name; });
      paint_together({start, end});
      start = end;
    }
  }

  int paint_together(const Nodes& nodes) {
    const int number = diagram_.add_node(list_ops(nodes), nodes[0]->name, look_of(*nodes[0]));
    for (const Node* node : nodes) {
      numbers_[node] = number;
      for (const Value input : node->inputs) {
        connect(input, number);
      }
    }
    return number;
  }

  void connect(Value value, int reader, bool leads_back = false) {
    const auto writer = numbers_.find(value.node);
    if (writer != numbers_.end() && writer->second != reader &&
        edges_.emplace(writer->second, reader).second) {
      diagram_.add_edge(writer->second, reader, describe_tensor("", value.type()).type_string(),
                        leads_back);
    }
  }

  Diagram diagram_;
  std::unordered_map<const Node*, int> numbers_;
  std::set<std::pair<int, int>> edges_;
};

}  // namespace

Diagram draw_groups(const LoadedModel& model) {
  Graph graph = import_without_values(model);
  optimize(graph);
  const plan::Options planning{.target = find_targets(model.options().target).front(),
                               .folder = reference::fold};
  return GroupPainter().paint(plan::legalize(graph, planning));
}

}  // namespace kiln

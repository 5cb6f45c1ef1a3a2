#include "tools/verify/probed_source.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "graph/builder.h"
#include "import/common/trace.h"
#include "runtime/core/public.h"

namespace kiln {
namespace {

std::unordered_map<Value, int, ValueHash> find_last_reads(const Graph& graph) {
  std::unordered_map<Value, int, ValueHash> last_reads;
  const auto note = [&](const Values& values, int place) {
    for (const Value value : values) {
      last_reads[value] = std::max(last_reads[value], place);
    }
  };
  for (int place = 0; place < std::ssize(graph.body.nodes); ++place) {
    const auto visit = [&](const Node& node) {
      note(node.inputs, node.is<op::WriteState>() ? Probe::kEnd : place);
      for (const Region& region : node.regions) {
        note(region.results, place);
      }
    };
    visit(*graph.body.nodes[place]);
    for (const Region& region : graph.body.nodes[place]->regions) {
      for_each_node(region, visit);
    }
  }
  note(graph.body.results, Probe::kEnd);
  // A reader may look through a change of shape or quantisation to its operand.
  for (const auto& node : graph.body.nodes) {
    if (node->is<op::Bitcast>() || node->is<op::Reshape>()) {
      note({node->result()}, last_reads[node->inputs[0]]);
    }
  }
  return last_reads;
}

/// No value unless compiled code computes the tensor, and could give it as an output.
Value computed_value(const Graph& graph, const TracedTensor& tensor) {
  if (tensor.position < 0) {
    return {};
  }
  const Value value = graph.body.nodes.at(tensor.position)->result(tensor.result);
  return value.constant() == nullptr && value.rank() <= KILN_MAX_RANK ? value : Value{};
}

/// A value that several nodes hand on belongs to the first.
std::vector<Probe> find_probes(const Graph& graph, const Trace& trace) {
  const auto last_reads = find_last_reads(graph);
  std::set<std::pair<int, int>> seen;
  std::vector<Probe> probes;
  for (const TracedNode& node : trace.nodes()) {
    for (const TracedTensor& tensor : node.outputs) {
      const Value value = computed_value(graph, tensor);
      const auto last = last_reads.find(value);
      if (last != last_reads.end() && seen.emplace(tensor.position, tensor.result).second) {
        probes.push_back({node.scope, node.name, node.op, tensor.name,
                          value.type().quantization != nullptr, tensor.position, last->second});
        for (size_t output = 0; output < graph.body.results.size(); ++output) {
          if (graph.body.results[output] == value) {
            probes.back().outputs.push_back(output);
          }
        }
      }
    }
  }
  std::ranges::stable_sort(probes, {}, &Probe::first);
  return probes;
}

}  // namespace

Graph ProbedSource::import(const ImportOptions& options) const {
  Trace trace(/*keeps_going=*/false);
  ImportOptions traced = options;
  traced.trace = &trace;
  Graph graph = WrappedSource::import(traced);
  if (!probes_) {
    probes_ = find_probes(graph, trace);
  }
  std::map<std::pair<std::string_view, std::string_view>, Value> values;
  for (const TracedNode& node : trace.nodes()) {
    for (const TracedTensor& tensor : node.outputs) {
      values.try_emplace({node.scope, tensor.name}, computed_value(graph, tensor));
    }
  }
  graph.body.results.clear();
  graph.output_names.clear();
  Builder builder(graph);
  for (const Probe& probe : *probes_) {
    // For inputs of other shapes, it may have become a constant.
    const Value value = values[{probe.scope, probe.tensor}];
    builder.output(fmt::format("probe_{}", graph.output_names.size()),
                   value ? value : builder.scalar(DType::Float32, 0));
  }
  return graph;
}

std::vector<std::string_view> ProbedSource::content() const {
  std::vector<std::string_view> pieces = WrappedSource::content();
  pieces.emplace_back("probes");
  if (probes_) {
    for (const Probe& probe : *probes_) {
      pieces.insert(pieces.end(), {probe.scope, probe.tensor});
    }
  }
  return pieces;
}

}  // namespace kiln

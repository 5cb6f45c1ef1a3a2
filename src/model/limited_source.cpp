#include "model/limited_source.h"

#include <algorithm>

#include "import/common/wrapped_source.h"
#include "runtime/core/public.h"
#include "support/error.h"
#include "support/limits.h"

namespace kiln {
namespace {

void check_outer_rank(const char* side, const std::string& name, const Type& type) {
  if (type.rank() > KILN_MAX_RANK) {
    fail("the {} '{}' has rank {}, but the limit for inputs and outputs is {}", side, name,
         type.rank(), int{KILN_MAX_RANK});
  }
}

void check_tensor(const Node& node, const Type& type) {
  auto least_bytes = static_cast<double>(size_of(type.dtype));
  for (const Dim& extent : type.shape) {
    least_bytes *= static_cast<double>(std::max<int64_t>(extent.bounds().lower, 0));
  }
  if (least_bytes > static_cast<double>(current_limits().tensor_bytes)) {
    fail_past(&Limits::tensor_bytes, fmt::format("the tensor {}{} of '{}'", name_of(type.dtype),
                                                 shape_string(type.shape), node.name));
  }
}

void check_graph(const Graph& graph) {
  for (const auto& input : graph.body.parameters) {
    check_outer_rank("input", input->name, input->types[0]);
  }
  for (size_t i = 0; i < graph.body.results.size(); ++i) {
    check_outer_rank("output", graph.output_names[i], graph.body.results[i].type());
  }
  for_each_node(graph.body, [](const Node& node) {
    for (const Type& type : node.types) {
      check_tensor(node, type);
    }
  });
}

class LimitedSource final : public WrappedSource {
 public:
  LimitedSource(std::unique_ptr<Source> source, const Limits& limits)
      : WrappedSource(std::move(source)), limits_(limits) {}

  Graph import(const ImportOptions& options) const override {
    const LimitScope scope(limits_);
    Graph graph = WrappedSource::import(options);
    check_graph(graph);
    return graph;
  }

 private:
  Limits limits_;
};

}  // namespace

std::unique_ptr<Source> open_within(const Limits& limits,
                                    FunctionRef<std::unique_ptr<Source>()> open) {
  check_ranges(limits);
  const LimitScope scope(limits);
  return std::make_unique<LimitedSource>(open(), limits);
}

}  // namespace kiln

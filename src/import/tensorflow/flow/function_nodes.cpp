// Calls, and the conditionals and loops whose parts are functions.

#include "import/tensorflow/flow/importer.h"
#include "import/tensorflow/flow/structure_table.h"

namespace kiln::tf {
namespace {

/// A scalar is true unless it is zero, and any other tensor unless it is empty.
Value to_condition(Builder& b, Value x) {
  if (x.rank() == 0) {
    return b.cast(x, DType::Bool);
  }
  return b.less(b.integer(DType::Int64, 0), b.from_dim(x.type().size(), DType::Int64));
}

/// Calls a function with the node's inputs from `first` on, for the outputs that are used.
Items call_with_inputs(const Invocation& call, const std::string& function, int first) {
  return call.importer.call(call.flow, function, {call.inputs.begin() + first, call.inputs.end()},
                            call.flow.used_outputs);
}

Items partitioned_call(const Invocation& call) {
  return spread(call_with_inputs(call, call.node.function("f"), 0), call.flow.used_outputs);
}

Items conditional(const Invocation& call) {
  const Items results = call.importer.build_if(
      to_condition(call.b, call.tensor(0)),
      [&] { return call_with_inputs(call, call.node.function("then_branch"), 1); },
      [&] { return call_with_inputs(call, call.node.function("else_branch"), 1); });
  return spread(results, call.flow.used_outputs);
}

/// Bisects the branches. An index beyond them takes the last.
Items choose_branch(const Invocation& call, Value index, std::span<const std::string> branches,
                    int64_t first) {
  if (branches.size() == 1) {
    return call_with_inputs(call, branches[0], 1);
  }
  const auto half = static_cast<int64_t>(branches.size() / 2);
  return call.importer.build_if(
      call.b.less(index, call.b.integer(index.dtype(), first + half)),
      [&] { return choose_branch(call, index, branches.first(half), first); },
      [&] { return choose_branch(call, index, branches.subspan(half), first + half); });
}

Items switch_case(const Invocation& call) {
  const std::vector<std::string> branches = call.node.functions("branches");
  if (branches.empty()) {
    fail("it has no branches");
  }
  // Unsigned, so that a negative index lies beyond the branches too.
  const Value index = call.b.cast(call.b.reshape(call.tensor(0), {}), DType::UInt32);
  return spread(choose_branch(call, index, branches, 0), call.flow.used_outputs);
}

Items loop(const Invocation& call) {
  Importer& importer = call.importer;
  const std::string& body = call.node.function("body");
  const std::vector<int> live = importer.library.live_loop_values(call.flow);
  // What the body hands on unchanged is read from outside the loop, so constants stay constants.
  Items arguments(call.inputs.size(), Absent{"not needed by the loop"});
  std::vector<int> changing;
  Items initial;
  for (const int position : live) {
    const Item value = call.dereferenced(position);
    arguments[position] = value;
    if (!importer.library.passes_through(body, position)) {
      changing.push_back(position);
      initial.push_back(value);
    }
  }
  const auto with = [&](const Items& values) {
    Items all = arguments;
    for (size_t i = 0; i < changing.size(); ++i) {
      all[changing[i]] = values[i];
    }
    return all;
  };
  return with(importer.build_while(
      initial,
      [&](const Items& values) {
        const Items result =
            importer.call(call.flow, call.node.function("cond"), with(values), {0});
        return to_condition(call.b, to_tensor(result[0], "a loop's condition"));
      },
      [&](const Items& values) {
        const Items all = spread(importer.call(call.flow, body, with(values), live), live);
        Items next;
        for (const int position : changing) {
          next.push_back(all[position]);
        }
        return next;
      }));
}

}  // namespace

StructureRows function_nodes() {
  return {
      {"PartitionedCall", partitioned_call, "output*Tout"},
      {"StatefulPartitionedCall", partitioned_call, "output*Tout"},
      {"If", conditional, "output*Tout"},
      {"StatelessIf", conditional, "output*Tout"},
      {"Case", switch_case, "output*Tout"},
      {"StatelessCase", switch_case, "output*Tout"},
      {"While", loop, "output*T"},
      {"StatelessWhile", loop, "output*T"},
  };
}

}  // namespace kiln::tf

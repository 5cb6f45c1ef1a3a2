#include "import/tensorflow/flow/importer.h"

#include <algorithm>

#include "import/common/inlining.h"
#include "import/common/interface.h"
#include "import/tensorflow/flow/nesting.h"
#include "import/tensorflow/flow/structure_table.h"
#include "import/tensorflow/ops/op_table.h"

namespace kiln::tf {
namespace {

/// The first of the items that is absent, preferring one that an unsupported op is the cause of.
const Absent* find_absent(const Items& items) {
  const Absent* found = nullptr;
  for (const Item& item : items) {
    const auto* absent = std::get_if<Absent>(&item);
    if (absent != nullptr && (found == nullptr || absent->is_from_unsupported_op)) {
      found = absent;
    }
  }
  return found;
}

/// A tensor with the shape of an input, which may be encoded ragged tensors.
Value shaped_like(const Invocation& call, size_t input) {
  const auto* ragged = std::get_if<RaggedList>(&call.item(input));
  if (ragged == nullptr) {
    return call.tensor(input);
  }
  return call.b.full(DType::Bool, ragged->is_scalar ? Shape() : Shape{ragged->length()}, 0);
}

Items import_tensor_op(const OpRow& row, const Invocation& call) {
  if (const Absent* absent = find_absent(call.inputs)) {
    return {*absent};
  }
  Values inputs;
  inputs.reserve(call.inputs.size());
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    inputs.push_back(row.op == "Shape" ? shaped_like(call, i) : call.tensor(i));
  }
  const Values results = row.import(call.b, SourceNode(call.node.definition(), std::move(inputs)));
  return {results.begin(), results.end()};
}

/// The variable that an op could write through this input, if there is one.
const VariableHandle* as_writable(const Item& item) {
  const auto* variable = std::get_if<VariableHandle>(&item);
  return variable != nullptr && variable->kind != VariableHandle::Kind::View ? variable : nullptr;
}

/// An unsupported op may be left out only if it can have no effect that matters.
Items skip_unsupported_op(const Invocation& call) {
  std::string cause = fmt::format("node '{}' ({}) is not supported", call.flow.name, call.flow.op);
  if (call.flow.is_awaited || std::ranges::any_of(call.inputs, as_writable)) {
    throw UnsupportedOpNeeded(std::move(cause));
  }
  return {Absent{std::move(cause), true}};
}

/// Visits the nodes that a step evaluates or picks a value for.
void for_each_node(const Step& step, FunctionRef<void(int)> visit) {
  std::vector<const Block*> blocks;
  if (const auto* branch = std::get_if<step::Branch>(&step)) {
    blocks = {branch->arms[0].get(), branch->arms[1].get()};
  } else if (const auto* loop = std::get_if<step::Loop>(&step)) {
    blocks = {loop->test.get(), loop->body.get(), loop->after.get()};
    for (const auto* values : {&loop->carried, &loop->invariants}) {
      for (const step::Loop::Carried& value : *values) {
        visit(value.merge);
      }
    }
  } else if (const auto* pick = std::get_if<step::Pick>(&step)) {
    visit(pick->merge);
  } else {
    visit(std::get<step::Evaluate>(step).node);
  }
  std::erase(blocks, nullptr);
  for (const Block* block : blocks) {
    for (const Step& inner : block->steps) {
      for_each_node(inner, visit);
    }
  }
}

}  // namespace

/// One run of a dataflow: the outputs of its nodes so far.
class Importer::Activation {
 public:
  Activation(Importer& importer, const Dataflow& flow, const Items& arguments, std::string scope)
      : importer_(importer),
        b_(importer.builder),
        flow_(flow),
        scope_(std::move(scope)),
        outputs_(flow.nodes.size()) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      outputs_[i] = {arguments[i]};
    }
  }

  void run(const Block& block) {
    for (const Step& step : block.steps) {
      try {
        std::visit([&](const auto& kind) { perform(kind); }, step);
      } catch (const InternalError&) {
        throw;
      } catch (const Error& error) {
        pass_over(step, error);
      } catch (const UnsupportedOpNeeded& error) {
        pass_over(step, error);
      }
    }
  }

  const Item& item(Edge edge) const {
    const Items& outputs = outputs_[edge.node];
    if (edge.index < static_cast<int>(outputs.size())) {
      return outputs[edge.index];
    }
    // A node that is left out has one item for all of its outputs.
    if (outputs.size() != 1 || !std::holds_alternative<Absent>(outputs[0])) {
      const FlowNode& node = flow_.nodes[edge.node];
      fail("node '{}' ({}) has no output {} that Tensorkiln computes", node.name, node.op,
           edge.index);
    }
    return outputs[0];
  }

 private:
  /// Call within the handler of `error`. Throws it again unless the importer is lenient, and can
  /// tell which variables the step may write.
  void pass_over(const Step& step, const std::exception& error) {
    if (!importer_.is_lenient) {
      throw;
    }
    check_inlined(importer_.nodes_imported_, 0);
    bool writes = false;
    bool is_unknown = false;
    std::vector<VariableHandle> variables;
    for_each_node(step, [&](int number) {
      const FlowNode& node = flow_.nodes[number];
      writes = writes || node.effect == Effect::WritesVariable;
      is_unknown =
          is_unknown || (!node.op.empty() && !importer_.library.effects().is_known(node.op));
      for (const Edge input : node.inputs) {
        for (const Item& output : outputs_[input.node]) {
          if (const VariableHandle* variable = as_writable(output)) {
            variables.push_back(*variable);
          }
        }
      }
    });
    if (writes && variables.empty()) {
      throw;
    }
    for_each_node(step, [&](int number) { outputs_[number] = {Absent{error.what(), true}}; });
    if (writes || is_unknown) {
      for (const VariableHandle variable : variables) {
        importer_.variables.spoil(variable, error.what());
      }
    }
  }

  Value condition(Edge edge) { return to_tensor(importer_.dereference(item(edge)), "a condition"); }

  Items import_node(const Invocation& call) {
    if (const StructureRow* row = find_structure_row(call.flow.op)) {
      return row->import(call);
    }
    if (const OpRow* row = find_op_row(call.flow.op)) {
      return import_tensor_op(*row, call);
    }
    if (importer_.library.has(call.flow.op)) {
      const std::vector<int>& used = call.flow.used_outputs;
      return spread(importer_.call(call.flow, call.flow.op, call.inputs, used), used);
    }
    return skip_unsupported_op(call);
  }

  Items import_or_pass_over(const Invocation& call) {
    try {
      return import_node(call);
    } catch (const std::exception&) {
      if (!keeps_going(importer_.trace)) {
        throw;
      }
      return {Absent{.is_from_unsupported_op = true}};
    }
  }

  void record(int number) const {
    const FlowNode& node = flow_.nodes[number];
    if (importer_.trace == nullptr || node.op.empty()) {
      return;
    }
    TracedNode traced{scope_, std::string(node.name), std::string(node.op)};
    for (const Edge input : node.inputs) {
      traced.inputs.push_back(fmt::format("{}:{}", flow_.nodes[input.node].name, input.index));
    }
    const Items& outputs = outputs_[number];
    for (const int index : node.used_outputs) {
      const auto* value =
          index < std::ssize(outputs) ? std::get_if<Value>(&outputs[index]) : nullptr;
      traced.outputs.push_back(importer_.trace->tensor(fmt::format("{}:{}", node.name, index),
                                                       value != nullptr ? *value : Value{}));
    }
    importer_.trace->add(number, std::move(traced));
  }

  void perform(const step::Evaluate& step) {
    check_inlined(++importer_.nodes_imported_, importer_.call_depth_);
    const FlowNode& node = flow_.nodes[step.node];
    if (node.is_idle) {
      outputs_[step.node] = {Absent{"not needed"}};
      return;
    }
    if (step.is_repeated) {
      fail(
          "node '{}' ({}) must run only once, but several conditionals or parts of a loop share it",
          node.name, node.op);
    }
    Invocation call{importer_, b_, node, SourceNode(*node.definition), {}, &flow_};
    for (int position = 0; position < std::ssize(node.inputs); ++position) {
      // The Switch of a loop runs apart from its predicate.
      if (position == 0 || (node.op != "Switch" && node.op != "RefSwitch")) {
        call.inputs.push_back(node.needs_input(position) ? item(node.inputs[position])
                                                         : Absent{"not needed"});
      }
    }
    b_.set_name(std::string(node.name));
    if (importer_.trace != nullptr) {
      importer_.scope_ = scope_;
    }
    try {
      outputs_[step.node] = import_or_pass_over(call);
    } catch (const Error&) {
      if (node.op.ends_with("PartitionedCall") || importer_.library.has(node.op)) {
        throw;  // The node within the function says more.
      }
      rethrow_in_node(node.name, node.op);
    }
    record(step.node);
  }

  /// What a Merge hands on of its input.
  Item merged(int merge, Edge input) {
    return flow_.nodes[merge].op == "RefMerge" ? item(input) : importer_.dereference(item(input));
  }

  void perform(const step::Pick& step) {
    const FlowNode& node = flow_.nodes[step.merge];
    outputs_[step.merge] = {merged(step.merge, node.inputs[step.position])};
    if (reads_position(step.merge)) {
      outputs_[step.merge].emplace_back(b_.integer(DType::Int32, step.position));
    }
    record(step.merge);
  }

  bool reads_position(int merge) const {
    return std::ranges::binary_search(flow_.nodes[merge].used_outputs, 1);
  }

  void perform(const step::Branch& step) {
    const std::string name(flow_.nodes[step.merges[0]].name);
    b_.set_name(name);
    Value predicate = b_.reshape(condition(step.predicate.tensor), {});
    if (const std::optional<int> index = step.predicate.equals) {
      predicate = b_.equal(predicate, b_.integer(predicate.dtype(), *index));
    }
    if (step.arms[0] == nullptr || step.arms[1] == nullptr) {
      const bool required = step.arms[1] != nullptr;
      b_.assert_all(
          required ? predicate : b_.logical_not(predicate),
          fmt::format("'{}' has no value, as it lies in a branch that is not taken", name));
      run(*step.arms[required ? 1 : 0]);
      return;
    }
    const auto run_arm = [&](int value) {
      run(*step.arms[value]);
      Items results;
      for (const int merge : step.merges) {
        results.insert(results.end(), outputs_[merge].begin(), outputs_[merge].end());
      }
      return results;
    };
    const Items results =
        importer_.build_if(predicate, [&] { return run_arm(1); }, [&] { return run_arm(0); });
    auto next = results.begin();
    for (const int merge : step.merges) {
      for (Item& output : outputs_[merge]) {
        output = *next++;
      }
      record(merge);
    }
  }

  void perform(const step::Loop& step) {
    const auto start_from = [&](const Items& values, const Block& block) {
      for (size_t i = 0; i < values.size(); ++i) {
        outputs_[step.carried[i].merge] = {values[i]};
        record(step.carried[i].merge);
      }
      run(block);
    };
    const auto collect = [&](Edge step::Loop::Carried::* edge) {
      Items values;
      for (const step::Loop::Carried& carried : step.carried) {
        values.push_back(merged(carried.merge, carried.*edge));
      }
      return values;
    };
    for (const step::Loop::Carried& value : step.invariants) {
      outputs_[value.merge] = {merged(value.merge, value.initial)};
      record(value.merge);
    }
    b_.set_name(std::string(flow_.nodes[step.condition.node].name));
    const Items results = importer_.build_while(
        collect(&step::Loop::Carried::initial),
        [&](const Items& values) {
          start_from(values, *step.test);
          return condition(step.condition);
        },
        [&](const Items& values) {
          start_from(values, *step.body);
          return collect(&step::Loop::Carried::next);
        });
    start_from(results, *step.after);
  }

  Importer& importer_;
  Builder& b_;
  const Dataflow& flow_;
  std::string scope_;
  std::vector<Items> outputs_;
};

Items Importer::run(const Dataflow& flow, const Items& arguments, const std::string& scope) {
  auto found = schedules_.find(&flow);
  if (found == schedules_.end()) {
    found = schedules_.emplace(&flow, schedule(flow)).first;
  }
  Activation activation(*this, flow, arguments, scope);
  activation.run(found->second);
  Items results;
  results.reserve(flow.results.size());
  for (const int node : flow.results) {
    results.push_back(activation.item({node, 0}));
  }
  return results;
}

Items Importer::call(const FlowNode& caller, std::string_view function, const Items& arguments,
                     const std::vector<int>& positions) {
  const Nesting nesting(call_depth_);
  const Dataflow& flow = library.dataflow(caller, function, positions);
  if (static_cast<int>(arguments.size()) != flow.argument_count) {
    fail("the function '{}' takes {} arguments, but is given {}", function, flow.argument_count,
         arguments.size());
  }
  Items values;
  values.reserve(arguments.size());
  for (const Item& argument : arguments) {
    values.push_back(dereference(argument));
  }
  const std::string name = builder.name();
  const std::string outer = scope_;
  callers_.resize(call_depth_ - 1);
  callers_.push_back(caller.definition);
  Items results =
      run(flow, values, trace != nullptr ? Trace::inner_scope(outer, name, function) : "");
  scope_ = outer;
  builder.set_name(name);
  return results;
}

const Assets& Importer::assets() const {
  static const Assets kNone;
  return assets_ != nullptr ? *assets_ : kNone;
}

Item Importer::dereference(const Item& item) {
  const auto* variable = std::get_if<VariableHandle>(&item);
  const bool is_value = variable != nullptr && variable->kind != VariableHandle::Kind::Resource;
  return is_value ? variables.read(builder, *variable) : item;
}

Items Importer::build_if(Value condition, FunctionRef<Items()> if_true,
                         FunctionRef<Items()> if_false) {
  std::optional<Nesting> nesting;
  if (condition.constant() == nullptr) {
    nesting.emplace(region_depth_);
  }
  return arrays.build_if(builder, condition, if_true, if_false);
}

Items Importer::build_while(const Items& initial, FunctionRef<Value(const Items&)> condition,
                            FunctionRef<Items(const Items&)> body) {
  const Nesting nesting(region_depth_);
  return arrays.build_while(builder, initial, condition, body);
}

Items spread(const Items& items, const std::vector<int>& positions) {
  Items outputs(positions.empty() ? 0 : positions.back() + 1, Absent{"not computed"});
  for (size_t i = 0; i < positions.size(); ++i) {
    outputs[positions[i]] = items[i];
  }
  return outputs;
}

}  // namespace kiln::tf

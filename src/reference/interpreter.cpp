#include "reference/interpreter.h"

#include <algorithm>
#include <unordered_map>

#include "reference/evaluate.h"
#include "support/error.h"
#include "support/interrupt.h"

namespace kiln::reference {
namespace {

/// For each position in a region, the region's nodes that nothing later reads.
using LastUses = std::vector<std::vector<const Node*>>;

void for_each_read(const Node& node, FunctionRef<void(Value)> visit) {
  std::ranges::for_each(node.inputs, visit);
  for (const Region& region : node.regions) {
    for (const auto& inner : region.nodes) {
      for_each_read(*inner, visit);
    }
    std::ranges::for_each(region.results, visit);
  }
}

LastUses find_last_uses(const Region& region) {
  std::unordered_map<const Node*, size_t> last_reader;
  for (size_t position = 0; position < region.nodes.size(); ++position) {
    for_each_read(*region.nodes[position], [&](Value value) {
      if (const auto found = last_reader.find(value.node); found != last_reader.end()) {
        found->second = position;
      }
    });
    last_reader[region.nodes[position].get()] = position;
  }
  for (const Value result : region.results) {
    last_reader.erase(result.node);
  }
  LastUses last_uses(region.nodes.size());
  for (const auto& [node, position] : last_reader) {
    last_uses[position].push_back(node);
  }
  return last_uses;
}

/// One run of a graph.
class Execution {
 public:
  Execution(std::vector<Array>& states, std::vector<std::vector<std::byte>>& tables)
      : states_(states), tables_(tables) {}

  /// Checks an array against a graph input, whose new symbols take their values from it.
  void feed(const Node& parameter, const Array& array) {
    const Type& type = parameter.types[0];
    const auto refuse = [&](std::string_view detail) {
      fail("input '{}' must be {}, but is {}{}", parameter.name, type.to_string(),
           array.type_string(), detail);
    };
    if (array.dtype() != type.dtype || array.rank() != type.rank()) {
      refuse("");
    }
    for (int axis = 0; axis < type.rank(); ++axis) {
      const Dim& dim = type.shape[axis];
      const int64_t extent = array.shape()[axis];
      if (dim.as_symbol() != nullptr && !symbols_.is_bound(dim)) {
        try {
          symbols_.bind(dim, extent);
        } catch (const Error& error) {
          refuse(fmt::format(": {}", error.what()));
        }
      } else if (const int64_t wanted = symbols_.evaluate(dim); wanted != extent) {
        refuse(dim.is_constant() ? "" : fmt::format(", where {} is {}", dim.to_string(), wanted));
      }
    }
    values_[&parameter] = {array};
  }

  std::vector<Array> run(const Region& region) {
    const auto [entry, is_new] = last_uses_.try_emplace(&region);
    LastUses& last_uses = entry->second;
    if (is_new) {
      last_uses = find_last_uses(region);
    }
    for (size_t position = 0; position < region.nodes.size(); ++position) {
      const Node& node = *region.nodes[position];
      std::vector<Array> results = run(node, read(node.inputs));
      values_[&node] = std::move(results);
      for (const Node* dead : last_uses[position]) {
        values_.erase(dead);
      }
    }
    return read(region.results);
  }

 private:
  std::vector<Array> read(const Values& values) const {
    std::vector<Array> arrays;
    arrays.reserve(values.size());
    for (const Value value : values) {
      arrays.push_back(values_.at(value.node)[value.index]);
    }
    return arrays;
  }

  /// Gives the node's symbols the extents of the arrays that arrive as its results.
  std::vector<Array> arrive(const Node& node, std::vector<Array> arrays) {
    for (size_t i = 0; i < arrays.size() && !node.symbols.empty(); ++i) {
      const Shape& shape = node.types[i].shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (std::ranges::find(node.symbols, shape[axis]) != node.symbols.end()) {
          symbols_.bind(shape[axis], arrays[i].shape()[axis]);
        }
      }
    }
    return arrays;
  }

  std::vector<Array> call(const Region& region, const std::vector<Array>& arguments) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Node& parameter = *region.parameters[i];
      values_[&parameter] = arrive(parameter, {arguments[i]});
    }
    return run(region);
  }

  std::vector<Array> run(const Node& node, std::vector<Array> inputs) {
    if (node.is<op::If>()) {
      return arrive(node, run(node.regions[inputs[0].integer_at(0) != 0 ? 0 : 1]));
    }
    if (node.is<op::While>()) {
      while (call(node.regions[0], inputs)[0].integer_at(0) != 0) {
        inputs = call(node.regions[1], inputs);
        stop_if_interrupted();
      }
      return arrive(node, std::move(inputs));
    }
    if (const auto* read_state = node.as<op::ReadState>()) {
      return {states_[read_state->state]};
    }
    if (const auto* write_state = node.as<op::WriteState>()) {
      // The value may be the caller's own input, which the caller is free to change afterwards.
      states_[write_state->state] = copy_of(inputs[0]);
      return {};
    }
    const auto* routine = node.as<op::RuntimeCall>();
    try {
      return evaluate(
          {node, inputs, symbols_,
           routine != nullptr && routine->table >= 0 ? &tables_[routine->table] : nullptr});
    } catch (const InternalError&) {
      throw;
    } catch (const Error& error) {
      if (node.name.empty()) {
        throw;
      }
      fail("node '{}': {}", node.name, error.what());
    }
  }

  std::vector<Array>& states_;
  std::vector<std::vector<std::byte>>& tables_;
  Symbols symbols_;
  std::unordered_map<const Node*, std::vector<Array>> values_;
  std::unordered_map<const Region*, LastUses> last_uses_;
};

}  // namespace

Interpreter::Interpreter(const Graph& graph) : graph_(graph) {
  reset();
}

std::vector<Array> Interpreter::run(const std::vector<Array>& inputs) {
  const auto& parameters = graph_.body.parameters;
  if (inputs.size() != parameters.size()) {
    fail("the model takes {} inputs, but got {}", parameters.size(), inputs.size());
  }
  Execution execution(states_, tables_);
  for (size_t i = 0; i < inputs.size(); ++i) {
    execution.feed(*parameters[i], inputs[i]);
  }
  // A result may share its elements with a constant, an input or the state.
  std::vector<Array> results = execution.run(graph_.body);
  std::ranges::transform(results, results.begin(), copy_of);
  return results;
}

void Interpreter::reset() {
  states_.clear();
  tables_.assign(graph_.states.size(), {});
  for (const State& state : graph_.states) {
    states_.push_back(state.initial);
  }
}

}  // namespace kiln::reference

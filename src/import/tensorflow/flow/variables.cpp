#include "import/tensorflow/flow/variables.h"

namespace kiln::tf {
namespace {

Value positions_in(Builder& b, const Array& array) {
  return b.reshape(b.iota(DType::Int64, array.size()), to_shape(array.shape()));
}

}  // namespace

Variables::Variable& Variables::find(VariableHandle variable) {
  if (const auto found = spoiled_.find(node_of(variable)); found != spoiled_.end()) {
    throw Error(found->second);
  }
  if (const auto found = variables_.find(node_of(variable)); found != variables_.end()) {
    return found->second;
  }
  Variable loaded{loader_(*node_of(variable))};
  loaded.starts_unset = !loaded.initial;
  loaded.is_state = loaded.is_written =
      written_elsewhere_.contains(names_.name_of(*node_of(variable)));
  return variables_[node_of(variable)] = std::move(loaded);
}

const Array& Variables::initial_value(VariableHandle variable) {
  const std::optional<Array>& initial = find(variable).initial;
  if (!initial) {
    fail(
        "the model holds no value for the variable '{}'\n"
        "hint: give a SavedModel, or a graph whose variables are frozen into constants",
        names_.name_of(*node_of(variable)));
  }
  return *initial;
}

int Variables::state_of(Builder& b, VariableHandle variable) {
  std::optional<int>& state = find(variable).use.state;
  if (!state) {
    state = b.add_state(names_.name_of(*node_of(variable)), initial_value(variable));
  }
  return *state;
}

Table Variables::strings_of(Builder& b, VariableHandle variable) {
  const Array& initial = initial_value(variable);
  std::optional<int>& state = find(variable).use.state;
  if (!state) {
    state = add_table_state(b, names_.name_of(*node_of(variable)));
  }
  const TableType type{DType::Int64, DType::String};
  return {b, type, lay_out_table(b, type, positions_in(b, initial), b.constant(initial), false),
          *state};
}

Variables::TableUse Variables::use_table(Builder& b, VariableHandle variable, bool writes) {
  Variable& found = find(variable);
  found.use.is_read = true;
  is_stale_ = is_stale_ || (writes && found.use.is_constant);
  found.is_written = found.is_written || writes;
  found.is_state = found.is_state || writes;
  found.use.is_constant = !found.is_state;
  if (found.is_state && !found.use.state) {
    found.use.state = add_table_state(b, names_.name_of(*node_of(variable)));
  }
  const Value first =
      found.initial && !found.use.latest ? b.constant(*found.initial) : found.use.latest;
  return {first, found.use.state.value_or(-1)};
}

int Variables::flag_of(Builder& b, VariableHandle variable) {
  std::optional<int>& flag = find(variable).use.flag;
  if (!flag) {
    flag =
        b.add_state(names_.name_of(*node_of(variable)) + ":is_initialized", Array(DType::Bool, {}));
  }
  return *flag;
}

Value Variables::read(Builder& b, VariableHandle variable) {
  Variable& found = find(variable);
  found.use.is_read = true;
  if (found.is_state) {
    if (found.starts_unset && !found.use.is_surely_written && !runs_once) {
      b.assert_all(is_initialized(b, variable),
                   fmt::format("the variable '{}' is read before it has a value",
                               names_.name_of(*node_of(variable))));
    }
    if (const Array& initial = initial_value(variable); initial.dtype() == DType::String) {
      return strings_of(b, variable).find(positions_in(b, initial), b.scalar(DType::String, 0));
    }
    return b.read_state(state_of(b, variable));
  }
  found.use.is_constant = true;
  return found.use.latest ? found.use.latest : b.constant(initial_value(variable));
}

void Variables::write(Builder& b, VariableHandle variable, Value value, bool is_conditional) {
  Variable& found = find(variable);
  // A reference that was read may have been taken for a value that never changes.
  is_stale_ = is_stale_ || (found.use.is_constant && !found.is_written);
  found.is_written = true;
  found.use.is_surely_written = found.use.is_surely_written || !is_conditional;
  if (runs_once && !is_conditional && !found.is_state) {
    found.use.latest = value;
    found.use.is_constant = true;
    return;
  }
  if (!found.initial && is_static(value.shape())) {
    // The graph assigns the variable before it reads it.
    found.initial = Array(value.dtype(), static_extents(value.shape()));
  }
  found.is_state = true;
  is_stale_ = is_stale_ || found.use.is_constant;
  if (const Array& initial = initial_value(variable); initial.dtype() == DType::String) {
    const Value positions = positions_in(b, initial);
    strings_of(b, variable)
        .insert(positions, b.require_shape(value, positions.shape(), "the variable's new value"));
  } else {
    b.write_state(state_of(b, variable), value);
  }
  if (found.needs_flag) {
    b.write_state(flag_of(b, variable), b.integer(DType::Bool, 1));
  }
}

Value Variables::is_initialized(Builder& b, VariableHandle variable) {
  Variable& found = find(variable);
  if (!found.starts_unset) {
    return b.integer(DType::Bool, 1);
  }
  found.use.is_read = true;
  is_stale_ = is_stale_ || (found.use.state && !found.needs_flag);
  found.needs_flag = true;
  if (found.is_state) {
    return b.read_state(flag_of(b, variable));
  }
  found.use.is_constant = true;
  return b.integer(DType::Bool, found.use.latest ? 1 : 0);
}

void Variables::spoil(VariableHandle variable, const std::string& reason) {
  const auto found = variables_.find(node_of(variable));
  if (spoiled_.try_emplace(node_of(variable), reason).second && found != variables_.end()) {
    // In a loop, a read that was built earlier may happen later.
    is_stale_ = is_stale_ || found->second.use.is_read;
    variables_.erase(found);
  }
}

std::vector<VariableHandle> Variables::written() const {
  std::vector<VariableHandle> handles;
  for (const auto& [node, variable] : variables_) {
    if (variable.is_written) {
      handles.push_back({node});
    }
  }
  return handles;
}

void Variables::restart() {
  is_stale_ = false;
  for (auto& [node, variable] : variables_) {
    variable.use = {};
  }
}

}  // namespace kiln::tf

#include "import/tensorflow/variables.h"

namespace kiln::tf {
namespace {

const Array& require_value(const std::optional<Array>& initial, const std::string& name) {
  if (!initial) {
    fail(
        "the model holds no value for the variable '{}'\n"
        "hint: give a SavedModel, or a graph whose variables are frozen into constants",
        name);
  }
  return *initial;
}

}  // namespace

Variables::Variable& Variables::find(VariableHandle variable) {
  if (const auto found = variables_.find(variable.node); found != variables_.end()) {
    return found->second;
  }
  Variable loaded{loader_(*variable.node),
                  written_elsewhere_.contains(SourceNode(*variable.node).name())};
  return variables_[variable.node] = std::move(loaded);
}

int Variables::state_of(Builder& b, Variable& variable, const std::string& name) {
  if (!variable.state) {
    variable.state = b.add_state(name, require_value(variable.initial, name));
  }
  return *variable.state;
}

Value Variables::read(Builder& b, VariableHandle variable) {
  Variable& found = find(variable);
  const std::string& name = SourceNode(*variable.node).name();
  if (found.is_written) {
    return b.read_state(state_of(b, found, name));
  }
  found.is_constant = true;
  return b.constant(require_value(found.initial, name));
}

void Variables::write(Builder& b, VariableHandle variable, Value value) {
  Variable& found = find(variable);
  if (!found.initial && is_static(value.shape())) {
    // The graph assigns the variable before it reads it.
    found.initial = Array(value.dtype(), static_extents(value.shape()));
  }
  found.is_written = true;
  is_stale_ = is_stale_ || found.is_constant;
  b.write_state(state_of(b, found, SourceNode(*variable.node).name()), value);
}

void Variables::restart() {
  is_stale_ = false;
  for (auto& [node, variable] : variables_) {
    variable.is_constant = false;
    variable.state.reset();
  }
}

}  // namespace kiln::tf

#include "model/specialization.h"

#include <algorithm>

#include "graph/builder.h"
#include "model/tensors.h"
#include "support/own_copy.h"

namespace kiln {
namespace {

/// Returns whether any of the inputs that are named was not compiled in before.
bool compile_in(Specialization& specialization, const std::vector<std::string>& names,
                const std::vector<Array>& inputs) {
  const std::vector<std::string> input_names = names_of(specialization.cut->info.inputs);
  bool progress = false;
  for (const std::string& name : names) {
    const std::optional<size_t> index = find_tensor(input_names, name);
    if (index && !specialization.values[*index]) {
      specialization.values[*index] = own_copy(inputs[*index]);
      progress = true;
    }
  }
  return progress;
}

}  // namespace

bool Specialization::accepts(const Cut& wanted, const std::vector<Array>& inputs) const {
  if (&wanted != cut.get()) {
    return false;
  }
  size_t parameter = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool suits = values[i]
                           ? values[i] == inputs[i]
                           : shape_matches(inputs[i].shape(), program->input_shape(parameter++));
    if (!suits) {
      return false;
    }
  }
  return true;
}

bool Specialization::follows(const std::set<std::string>& changing) const {
  return std::ranges::includes(variables, changing);
}

ImportOptions Specialization::request_for(const std::vector<Array>& inputs) const {
  ImportOptions request = cut->request;
  request.variables = variables;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorInfo& input = cut->info.inputs[i];
    if (const std::optional<Array>& value = values[i]) {
      request.bindings[input.name] = *value;
      request.shapes.erase(input.name);
    } else if (!request.shapes.contains(input.name)) {
      std::vector<Extent>& extents = request.shapes[input.name];
      for (const int64_t size : inputs[i].shape()) {
        extents.push_back({.size = size});
      }
    }
  }
  return request;
}

void Specialization::drop_compiled_in(std::vector<Array>& inputs) const {
  for (int i = static_cast<int>(values.size()) - 1; i >= 0; --i) {
    if (values[i]) {
      inputs.erase(inputs.begin() + i);
    }
  }
}

Specialization specialize(ProgramBuilder& builder, std::shared_ptr<const Cut> cut,
                          const std::vector<Array>& inputs,
                          const std::set<std::string>& variables) {
  Specialization result{.cut = std::move(cut), .variables = variables};
  result.values.resize(inputs.size());
  while (!result.program) {
    try {
      result.program = builder.build(result.request_for(inputs));
    } catch (const NeedsInputValues& needs) {
      if (!compile_in(result, needs.inputs, inputs)) {
        throw;
      }
    }
  }
  for (const Variable& variable : result.program->variables()) {
    result.variables.insert(variable.name);
  }
  return result;
}

}  // namespace kiln

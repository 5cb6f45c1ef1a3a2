#include "model/specialization.h"

#include <algorithm>
#include <utility>

#include "graph/builder.h"
#include "model/tensors.h"
#include "support/error.h"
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

/// Compiled code takes an open extent to be at least 1 unless it was told otherwise, so an empty
/// axis gets a program of its own.
bool suits(const Cut& cut, size_t input, const std::vector<int64_t>& shape,
           const std::vector<int64_t>& compiled) {
  const auto may_be_empty = [&](size_t axis) {
    const auto asked = cut.request.shapes.find(cut.info.inputs[input].name);
    return asked != cut.request.shapes.end() && asked->second.at(axis).may_be_empty;
  };
  bool is_suited = shape.size() == compiled.size();
  for (size_t axis = 0; is_suited && axis < shape.size(); ++axis) {
    is_suited =
        compiled[axis] < 0 ? shape[axis] > 0 || may_be_empty(axis) : shape[axis] == compiled[axis];
  }
  return is_suited;
}

/// Fixes the open extents that are 0 in these inputs, and those of the same names.
void fix_empty_axes(const Cut& cut, const std::vector<Array>& inputs, ImportOptions& request) {
  std::set<std::string> names;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto asked = request.shapes.find(cut.info.inputs[i].name);
    for (int axis = 0; asked != request.shapes.end() && axis < inputs[i].rank(); ++axis) {
      if (Extent& extent = asked->second.at(axis);
          inputs[i].shape()[axis] == 0 && !extent.may_be_empty) {
        names.insert(std::exchange(extent, {.size = 0}).name);
      }
    }
  }
  names.erase("");
  for (auto& [input, extents] : request.shapes) {
    std::ranges::replace_if(
        extents, [&](const Extent& extent) { return names.contains(extent.name); },
        Extent{.size = 0});
  }
}

bool agree_within(const std::vector<int64_t>& groups, const std::vector<Array>& inputs) {
  std::vector<int64_t> extents(groups.size() + 1, -1);
  auto group = groups.begin();
  for (const Array& input : inputs) {
    for (const int64_t extent : input.shape()) {
      const int64_t earlier = std::exchange(extents[*group], extent);
      if (*group++ != 0 && earlier >= 0 && earlier != extent) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace

bool Specialization::accepts(const Cut& wanted, const std::vector<Array>& inputs) const {
  if (&wanted != cut.get()) {
    return false;
  }
  size_t parameter = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (values[i] ? values[i] != inputs[i]
                  : !suits(wanted, i, inputs[i].shape(), program->input_shape(parameter++))) {
      return false;
    }
  }
  return !is_general() || agree_within(groups, inputs);
}

bool Specialization::follows(const std::set<std::string>& changing) const {
  return std::ranges::includes(variables, changing);
}

ImportOptions Specialization::request_for(const std::vector<Array>& inputs) const {
  ImportOptions request = cut->request;
  request.variables = variables;
  size_t first_axis = 0;
  for (size_t i = 0; i < inputs.size(); first_axis += inputs[i++].rank()) {
    const TensorInfo& input = cut->info.inputs[i];
    if (const std::optional<Array>& value = values[i]) {
      request.bindings[input.name] = *value;
      request.shapes.erase(input.name);
    } else if (!request.shapes.contains(input.name)) {
      std::vector<Extent>& extents = request.shapes[input.name];
      for (const int64_t size : inputs[i].shape()) {
        const int64_t group = is_general() ? groups[first_axis + extents.size()] : 0;
        extents.push_back(group == 0 ? Extent{.size = size}
                                     : Extent{.name = fmt::format("varying {}", group)});
      }
    }
  }
  fix_empty_axes(*cut, inputs, request);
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

std::optional<Specialization> generalize(ProgramBuilder& builder, std::shared_ptr<const Cut> cut,
                                         const std::vector<Array>& inputs,
                                         const std::set<std::string>& variables,
                                         std::vector<int64_t> groups) {
  Specialization result{.cut = std::move(cut), .variables = variables, .groups = std::move(groups)};
  result.values.resize(inputs.size());
  try {
    result.program = builder.build(result.request_for(inputs));
  } catch (const Error&) {
    return std::nullopt;
  }
  return result.program->variables().empty() ? std::optional(std::move(result)) : std::nullopt;
}

}  // namespace kiln

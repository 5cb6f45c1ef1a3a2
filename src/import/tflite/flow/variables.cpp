#include "import/tflite/flow/variables.h"

#include <algorithm>
#include <functional>

#include "import/tflite/file/tensors.h"

namespace kiln::tflite {
namespace {

/// Stands for every variable, where an assignment's handle comes from a caller.
constexpr std::string_view kAnyVariable = "*";

std::string resource_name(const Options& options) {
  return fmt::format("{}/{}", options.container, options.variable);
}

/// Tensor names may repeat, so the state of one is also named by its position in the file.
std::string state_name(const Model& model, const Tensor& tensor) {
  size_t position = 0;
  for (const Subgraph& subgraph : model.subgraphs) {
    const std::span<const Tensor> tensors = subgraph.tensors;
    if (!std::less()(&tensor, tensors.data()) &&
        std::less()(&tensor, tensors.data() + tensors.size())) {
      return fmt::format("{}#{}", tensor.name, position + (&tensor - tensors.data()));
    }
    position += tensors.size();
  }
  internal_error("the tensor is not the model's");
}

/// Visits each op that takes a handle first, with the variable's name.
void for_each_use(const Subgraph& subgraph,
                  FunctionRef<void(const Operator&, const std::string&)> visit) {
  std::map<int32_t, std::string> handles;
  for (const Operator& source : subgraph.operators) {
    if (source.op == "VAR_HANDLE" && !source.outputs.empty()) {
      handles[source.outputs[0]] = resource_name(source.options);
    } else if (source.op.ends_with("_VARIABLE") && !source.inputs.empty()) {
      const auto found = handles.find(source.inputs[0]);
      visit(source, found == handles.end() ? std::string(kAnyVariable) : found->second);
    }
  }
}

std::vector<bool> find_initializers(const Model& model) {
  std::vector<bool> is_initializer(model.subgraphs.size());
  for (const Subgraph& subgraph : model.subgraphs) {
    for (const Operator& source : subgraph.operators) {
      if (source.op == "CALL_ONCE" && !source.options.subgraphs.empty()) {
        is_initializer[source.options.subgraphs[0]] = true;
      }
    }
  }
  return is_initializer;
}

}  // namespace

Value Variables::read(const Tensor& tensor) {
  return builder_.read_state(state_of(tensor));
}

void Variables::write(const Tensor& tensor, Value value) {
  const Value stored = builder_.reshape(value, to_shape(stored_shape(tensor)));
  builder_.write_state(state_of(tensor), builder_.with_quantization(stored, nullptr));
}

Value Variables::handle(const Options& options) {
  return builder_.integer(DType::Int32, static_cast<int64_t>(index_of(resource_name(options))));
}

Value Variables::read(Value handle, const Tensor& declared) {
  Resource& resource = resource_of(handle);
  if (resource.initial && !resource.state && !is_ever_assigned(resource.name)) {
    return builder_.constant(*resource.initial);
  }
  return builder_.read_state(
      state_of(resource, dtype_of(declared), to_shape(stored_shape(declared))));
}

void Variables::assign(Value handle, Value value) {
  builder_.write_state(state_of(resource_of(handle), value.dtype(), value.shape()),
                       builder_.with_quantization(value, nullptr));
}

const Tensor* Variables::first_reading(Value handle) {
  const auto found = uses().first_readings.find(resource_of(handle).name);
  return found != uses().first_readings.end() ? found->second : nullptr;
}

void Variables::set_initial(const std::string& name, Array value) {
  Resource& resource = resources_[index_of(name)];
  if (resource.state) {
    fail("variable '{}' is used before the subgraph that initialises it", name);
  }
  resource.initial = std::move(value);
}

std::vector<std::string> Variables::output_assigned() {
  std::vector<std::string> names;
  for (const Resource& resource : resources_) {
    if (resource.state) {
      names.push_back(resource.name);
      builder_.output(resource.name, builder_.read_state(*resource.state));
    }
  }
  return names;
}

int Variables::state_of(const Tensor& tensor) {
  if (const auto found = tensor_states_.find(&tensor); found != tensor_states_.end()) {
    return found->second;
  }
  Array initial(dtype_of(tensor), stored_shape(tensor));
  if (const auto quantization = quantization_of(tensor);
      quantization && initial.dtype() == DType::Int8) {
    std::ranges::fill(initial.values<int8_t>(), static_cast<int8_t>(quantization->zero_points[0]));
  }
  return tensor_states_[&tensor] = builder_.add_state(state_name(model_, tensor),
                                                      std::move(initial), StateKind::Recurrent);
}

int Variables::state_of(Resource& resource, DType dtype, const Shape& shape) {
  if (!resource.state) {
    if (!resource.initial && !is_static(shape)) {
      fail("variable '{}' needs a fixed shape, not {}", resource.name, shape_string(shape));
    }
    resource.state = builder_.add_state(
        resource.name, resource.initial ? *resource.initial : Array(dtype, static_extents(shape)));
  }
  return *resource.state;
}

size_t Variables::index_of(const std::string& name) {
  const auto [entry, is_new] = resource_indices_.emplace(name, resources_.size());
  if (is_new) {
    resources_.push_back({.name = name});
  }
  return entry->second;
}

Variables::Resource& Variables::resource_of(Value handle) {
  const Array* index = handle.constant();
  if (index == nullptr || index->size() != 1 || index->integer_at(0) < 0 ||
      index->integer_at(0) >= std::ssize(resources_)) {
    fail("the variable's handle does not come from one VAR_HANDLE");
  }
  return resources_[index->integer_at(0)];
}

const Variables::Uses& Variables::uses() {
  if (uses_) {
    return *uses_;
  }
  Uses& found = uses_.emplace();
  const std::vector<bool> is_initializer = find_initializers(model_);
  for (size_t i = 0; i < model_.subgraphs.size(); ++i) {
    const Subgraph& subgraph = model_.subgraphs[i];
    for_each_use(subgraph, [&](const Operator& source, const std::string& name) {
      if (source.op == "ASSIGN_VARIABLE" && !is_initializer[i]) {
        found.assigned.insert(name);
      } else if (source.op == "READ_VARIABLE" && !source.outputs.empty() &&
                 source.outputs[0] >= 0) {
        found.first_readings.emplace(name, &subgraph.tensors[source.outputs[0]]);
      }
    });
  }
  return found;
}

bool Variables::is_ever_assigned(const std::string& name) {
  return uses().assigned.contains(name) || uses().assigned.contains(std::string(kAnyVariable));
}

}  // namespace kiln::tflite

#include "library/data.h"

#include <algorithm>
#include <map>
#include <span>

#include "runtime/core/abi.h"
#include "support/error.h"
#include "support/integers.h"
#include "target/cpu_needs.h"

namespace kiln {
namespace {

static_assert(sizeof(kiln_description) <= kWeightsStart);

/// The tables and texts, which lie behind the weights and the state.
class Data {
 public:
  explicit Data(int64_t start) : start_(start) {}

  /// Each of these appends and gives the offset.
  template <typename T>
  int64_t add(const std::vector<T>& items) {
    const int64_t place = round_up(start_ + std::ssize(bytes_), 8);
    bytes_.resize(place - start_);
    bytes_.append(reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T));
    return place;
  }
  int64_t add(const std::string& text) {
    return add(std::vector<char>(text.c_str(), text.c_str() + text.size() + 1));
  }

  Bytes take() { return Bytes::from_string(std::move(bytes_)); }

 private:
  int64_t start_;
  std::string bytes_;
};

kiln_port describe(const plan::Port& port, Data& data) {
  const Type& type = port.type;
  if (type.rank() > KILN_MAX_RANK) {
    fail("'{}' has rank {}, but inputs and outputs may have at most {} axes", port.name,
         type.rank(), int{KILN_MAX_RANK});
  }
  kiln_port result{data.add(port.name), static_cast<int64_t>(type.dtype), type.rank()};
  for (int axis = 0; axis < type.rank(); ++axis) {
    const Dim& extent = type.shape[axis];
    result.shape[axis] = extent.is_constant() ? extent.value() : -1;
    result.limit[axis] = std::min<int64_t>(extent.bounds().upper, INT32_MAX);
    result.empty_axes |= extent.bounds().lower < 1 ? int64_t{1} << axis : 0;
  }
  result.updated_input = port.updated_input;
  if (type.quantization) {
    result.scale_count = static_cast<int64_t>(type.quantization->scales.size());
    result.quantized_axis = type.quantization->axis;
    result.scales = data.add(type.quantization->scales);
    result.zero_points = data.add(type.quantization->zero_points);
  }
  return result;
}

kiln_signature describe(const plan::Plan& plan, Data& data) {
  std::vector<kiln_port> ports;
  for (const auto* list : {&plan.inputs, &plan.outputs}) {
    for (const plan::Port& port : *list) {
      ports.push_back(describe(port, data));
    }
  }
  return {std::ssize(plan.inputs), std::ssize(plan.outputs), data.add(ports)};
}

kiln_kernel_info describe(const kernels::TimedKernel& timed, Data& data) {
  const plan::Kernel& kernel = *timed.kernel;
  const DType operands = kernel.multiply_adds > 0 ? kernel.inputs.at(0).dtype : DType::Float32;
  return {data.add(kernel.name), data.add(name_of(kernel)), static_cast<int64_t>(operands),
          timed.multiply_adds};
}

kiln_variable describe(const Variable& variable, Data& data) {
  return {data.add(variable.name), data.add(variable.type), variable.place, variable.bytes,
          static_cast<int64_t>(variable.kind)};
}

int64_t describe(const std::string& message, Data& data) {
  return data.add(message);
}

int64_t describe(const NamedArray& weights, Data& data) {
  return data.add(weights.name);
}

kiln_level describe(const Level& level, Data& data);

/// Appends a table with a record for each item, and gives its offset.
template <typename Items>
int64_t add_table(const Items& items, Data& data) {
  std::vector<decltype(describe(items[0], data))> records;
  records.reserve(items.size());
  for (const auto& item : items) {
    records.push_back(describe(item, data));
  }
  return data.add(records);
}

kiln_level describe(const Level& level, Data& data) {
  return {cpu_needs(level.target()), std::ssize(level.program.timed),
          add_table(level.program.timed, data)};
}

/// Arrays by their offsets in the data.
using Placed = std::map<int64_t, const Array*>;

void place(const plan::Plan& plan, plan::Buffer::Kind kind, int64_t start, Placed& placed) {
  for (const plan::Buffer& buffer : plan.buffers) {
    if (buffer.kind == kind && buffer.place >= 0 && !buffer.is_lent) {
      placed[start + buffer.place] = &buffer.content;
    }
  }
}

}  // namespace

Rope make_data(const Contents& contents, bool is_for_c) {
  const std::span<const plan::Plan> signatures = contents.signatures();
  kiln_description description{};
  description.state_bytes = signatures[0].state_bytes;
  description.initial_state = kWeightsStart + contents.weight_bytes;
  const int64_t tables_start = description.initial_state + description.state_bytes;
  Placed placed;
  place(signatures[0], plan::Buffer::Kind::State, description.initial_state, placed);
  for (const Level& level : contents.levels) {
    description.uses_threads |= level.program.uses_threads ? 1 : 0;
    for (const plan::Plan& plan : level.plans) {
      place(plan, plan::Buffer::Kind::Weights, kWeightsStart, placed);
    }
  }

  Data data(tables_start);
  description.first = describe(signatures[0], data);
  description.signature_count = std::ssize(signatures);
  description.other_signatures = add_table(signatures.subspan(1), data);
  description.arena_bytes = contents.memory.arena_bytes;
  description.scratch_bytes = contents.memory.scratch_bytes;
  description.slot_count = contents.memory.slot_count;
  description.needs_allocator = is_for_c ? 1 : 0;
  description.messages = add_table(contents.messages, data);
  const std::vector<Variable> variables = list_variables(contents);
  const auto seed = std::ranges::find(variables, StateKind::RandomSeed, &Variable::kind);
  description.seed_place = seed != variables.end() ? seed->place : -1;
  if (!is_for_c) {
    description.level_count = std::ssize(contents.levels);
    description.levels = add_table(contents.levels, data);
    description.variable_count = std::ssize(variables);
    description.variables = add_table(variables, data);
    description.lent_count = std::ssize(contents.lent_weights);
    description.lent_names = add_table(contents.lent_weights, data);
  }

  Rope whole(std::string(reinterpret_cast<const char*>(&description), sizeof(description)));
  for (const auto& [offset, content] : placed) {
    whole.pad_to(offset);
    whole.add(bytes_of(*content));
  }
  whole.pad_to(tables_start);
  whole.add(data.take());
  return whole;
}

std::vector<Variable> list_variables(const Contents& contents) {
  const plan::Plan& plan = contents.signatures()[0];
  std::vector<Variable> variables;
  // The buffers of states are in the graph's order.
  for (const plan::Buffer& buffer : plan.buffers) {
    if (buffer.kind == plan::Buffer::Kind::State) {
      const auto& [name, initial, kind] = plan.graph.states.at(variables.size());
      variables.push_back({name, initial.type_string(), static_cast<int64_t>(initial.byte_size()),
                           buffer.place, kind});
    }
  }
  assign_slots(variables);
  return variables;
}

}  // namespace kiln

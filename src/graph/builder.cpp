// The builder's core: appending, folding, sizes and checks.

#include "graph/builder.h"

#include <algorithm>
#include <unordered_set>

#include "graph/builder_scope.h"
#include "graph/fold_dims.h"
#include "graph/infer_types.h"
#include "support/interrupt.h"
#include "support/limits.h"

namespace kiln {
namespace {

/// The names of the graph inputs whose values reach `value`. Empty if anything else that is not
/// constant does.
std::vector<std::string> deciding_inputs(const Graph& graph, Value value) {
  std::unordered_set<const Node*> seen{value.node};
  std::vector<const Node*> pending{value.node};
  size_t parameters = 0;
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    if (node->is<op::ReadState>()) {
      return {};
    }
    parameters += node->is<op::Parameter>() ? 1 : 0;
    for (const Value input : node->inputs) {
      if (seen.insert(input.node).second) {
        pending.push_back(input.node);
      }
    }
  }
  std::vector<std::string> names;
  for (const auto& input : graph.body.parameters) {
    if (seen.contains(input.get())) {
      names.push_back(input->name);
    }
  }
  return names.size() == parameters ? names : std::vector<std::string>{};
}

}  // namespace

Builder::Builder(Graph& graph, Folder folder) : Builder(graph, graph.body, folder) {}

Builder::Builder(Graph& graph, Region& region, Folder folder) : graph_(graph), folder_(folder) {
  scopes_.push_back({&region});
}

Builder::~Builder() = default;

Node& Builder::append_node(std::unique_ptr<Node> node) {
  stop_if_interrupted();
  // A few bytes of a file can ask for a million parts or taps, and can do so again and again.
  constexpr int64_t kPerSourceNode = 16;
  constexpr int64_t kAlwaysAllowed = 1 << 16;
  if (++scopes_.front().nodes > std::max(kPerSourceNode * current_limits().nodes, kAlwaysAllowed)) {
    fail_past(&Limits::nodes, "the model, with its ops spelled out,");
  }
  for (const Type& type : node->types) {
    scopes_.front().ranges.add_tensor(type);
  }
  return *scopes_.back().region->nodes.emplace_back(std::move(node));
}

Values Builder::append(Op op, Values inputs, std::vector<Dim> symbols) {
  auto node = std::make_unique<Node>(std::move(op), std::move(inputs), name_);
  node->types = infer_types(node->op, node->inputs);
  node->symbols = std::move(symbols);
  if (std::optional<Values> folded = fold(*node)) {
    return *folded;
  }
  return append_node(std::move(node)).results();
}

Value Builder::append_one(Op op, Values inputs) {
  return append(std::move(op), std::move(inputs)).at(0);
}

std::optional<Values> Builder::fold(const Node& node) {
  if (node.is<op::Assert>()) {
    const Array* condition = node.inputs[0].constant();
    return condition != nullptr && condition->integer_at(0) != 0 ? std::optional(Values{})
                                                                 : std::nullopt;
  }
  if (node.is<op::Constant>() || node.is<op::Parameter>() || node.is<op::ReadState>() ||
      node.types.empty() || !node.symbols.empty() || has_effects(node)) {
    return std::nullopt;
  }
  const Type& type = node.types[0];
  const auto* values = node.as<op::DimValues>();
  const auto dims = values != nullptr ? values->dims : fold_dims(node, folder_);
  if (dims && scopes_.front().ranges.admit_fold(*this, node, *dims)) {
    const std::vector<int64_t> shape = static_extents(type.shape);
    if (is_static(*dims)) {
      return Values{constant(Array::from_integers(type.dtype, shape, static_extents(*dims)))};
    }
    return values != nullptr ? std::nullopt
                             : std::optional(append(op::DimValues{type.dtype, shape, *dims}, {}));
  }

  bool is_fixed = true;
  for_each_dim(node, [&](const Dim& dim) { is_fixed = is_fixed && dim.is_constant(); });
  if (!is_fixed) {
    return std::nullopt;
  }
  std::optional<std::vector<Array>> arrays;
  if (std::ranges::all_of(node.types, [](const Type& each) { return each.size() == 0; })) {
    arrays.emplace();
    for (const Type& empty : node.types) {
      arrays->emplace_back(empty.dtype, static_extents(empty.shape));
    }
  } else if (folder_ != nullptr &&
             std::ranges::all_of(node.inputs, [](Value x) { return x.constant() != nullptr; })) {
    arrays = folder_(node);
  }
  if (!arrays) {
    return std::nullopt;
  }
  Values results;
  for (size_t i = 0; i < arrays->size(); ++i) {
    results.push_back(constant((*arrays)[i], node.types[i].quantization));
  }
  return results;
}

Dim Builder::new_symbol(std::string name, Bounds bounds) {
  const int id = graph_.symbol_count++;
  return Dim::symbol(id, name.empty() ? "s" + std::to_string(id) : std::move(name), bounds);
}

Dim Builder::fresh_symbol(Bounds bounds) {
  return new_symbol("", bounds);
}

Value Builder::input(std::string name, Type type) {
  auto node = std::make_unique<Node>(op::Parameter{std::move(type)}, Values{}, std::move(name));
  node->types = infer_types(node->op, {});
  for (const Dim& dim : node->types[0].shape) {
    const auto defines = [&](const auto& input) {
      return std::ranges::count(input->symbols, dim) > 0;
    };
    if (!dim.is_constant() && !defines(node) &&
        std::ranges::none_of(graph_.body.parameters, defines)) {
      expect(dim.as_symbol() != nullptr, "an input's extent is a constant or a symbol");
      node->symbols.push_back(dim);
    }
  }
  scopes_.front().ranges.add_tensor(node->types[0]);
  return graph_.body.parameters.emplace_back(std::move(node))->result();
}

void Builder::output(std::string name, Value value) {
  graph_.output_names.push_back(std::move(name));
  graph_.body.results.push_back(value);
}

Value Builder::constant(Array value, std::shared_ptr<const Quantization> quantization) {
  // Sparse and abbreviated constants are far larger than their file. The factor is for honest ones
  // that are widened and transposed.
  constexpr int64_t kPerFileByte = 16;
  constexpr size_t kWorthCounting = 1 << 12;
  Scope& counts = scopes_.front();
  if (value.byte_size() > kWorthCounting && counts.counted_constants.insert(value.data()).second) {
    counts.constant_bytes += static_cast<int64_t>(value.byte_size());
    if (counts.constant_bytes > kPerFileByte * current_limits().model_bytes) {
      fail_past(&Limits::model_bytes, "the model, with its constants spelled out,");
    }
  }
  const Value result = append_one(op::Constant{std::move(value)}, {});
  result.node->types[0].quantization = std::move(quantization);
  return result;
}

Value Builder::scalar(DType dtype, double value) {
  return constant(Array::from_doubles(dtype, {}, {&value, 1}));
}

Value Builder::integer(DType dtype, int64_t value) {
  return constant(Array::from_integers(dtype, {}, {&value, 1}));
}

Value Builder::full(DType dtype, const Shape& shape, double value) {
  return broadcast(scalar(dtype, value), shape);
}

Value Builder::iota(DType dtype, const Dim& extent) {
  require_at_most(0, extent, "a range's length");
  return append_one(op::Iota{dtype, extent}, {});
}

Value Builder::from_dim(const Dim& dim, DType dtype) {
  return cast(append_one(op::DimValues{DType::Int64, {}, {dim}}, {}), dtype);
}

Value Builder::from_dims(const std::vector<Dim>& dims, DType dtype) {
  const auto count = static_cast<int64_t>(dims.size());
  return cast(append_one(op::DimValues{DType::Int64, {count}, dims}, {}), dtype);
}

std::optional<std::vector<Dim>> Builder::dims_read(Value value) const {
  // A counter's next value stays related to the counter.
  const auto* binary = value.node->as<op::Binary>();
  const bool is_next = binary != nullptr && binary->kind == BinaryKind::Add &&
                       known_dims(value.node->inputs[1]) == Shape{1};
  for (const Scope& scope : scopes_) {
    if (const auto found = scope.dims_read.find(value); found != scope.dims_read.end()) {
      return found->second;
    }
    const auto before =
        is_next ? scope.dims_read.find(value.node->inputs[0]) : scope.dims_read.end();
    if (before != scope.dims_read.end() && before->second.size() == 1) {
      return Shape{before->second[0] + 1};
    }
  }
  return std::nullopt;
}

std::vector<Dim> Builder::to_dims(Value value, Bounds bounds) {
  constexpr int64_t kMostDims = 1 << 16;
  if (!is_integer(value.dtype()) || !is_static(value.shape()) ||
      value.type().size().value() > kMostDims) {
    if (!is_static(value.shape())) {
      require_constant(value, "a list of sizes whose length is open");
    }
    fail("expected a short list of integers, but got {}", value.type().to_string());
  }
  // Look through packing, so that the known parts of a partly known shape stay known.
  std::vector<Dim> dims;
  Values pending{value};
  while (!pending.empty()) {
    const Value part = pending.back();
    pending.pop_back();
    const Node& node = *part.node;
    const auto* concat = node.as<op::Concat>();
    std::optional<std::vector<Dim>> known =
        part.constant() != nullptr ? to_shape(part.constant()->integers()) : known_dims(part);
    const bool widens = node.is<op::Cast>() && is_signed_integer(node.inputs[0].dtype()) &&
                        part.dtype() == DType::Int64;
    if (!known && (node.is<op::Reshape>() || widens || (concat != nullptr && concat->axis == 0)) &&
        std::ranges::all_of(node.inputs, [](Value x) { return is_static(x.shape()); })) {
      pending.insert(pending.end(), node.inputs.rbegin(), node.inputs.rend());
      continue;
    }
    for (const Dim& dim : known&& part.dtype() == DType::Int32 ? *known : Shape()) {
      scopes_.front().ranges.assume_unwrapped(*this, dim);
    }
    known = known ? known : dims_read(part);
    if (!known) {
      known.emplace();
      for (int64_t i = 0; i < part.type().size().value(); ++i) {
        known->push_back(fresh_symbol(bounds));
      }
      append(op::ReadDims{}, {part}, *known);
      scopes_.back().dims_read[part] = *known;
    }
    dims.insert(dims.end(), known->begin(), known->end());
  }
  // Callers add or multiply them one by one, which takes quadratic time and memory for symbols.
  constexpr int64_t kMostOpenDims = 1 << 10;
  const auto open = std::ranges::count_if(dims, [](const Dim& dim) { return !dim.is_constant(); });
  if (open > kMostOpenDims) {
    fail("a list has {} sizes that only a run decides, but the limit is {}", open, kMostOpenDims);
  }
  for (const Dim& dim : dims) {
    if (bounds.lower != Bounds().lower) {
      require_at_most(bounds.lower, dim, "a size or an index");
    }
    if (bounds.has_upper()) {
      require_at_most(dim, bounds.upper, "a size or an index");
    }
  }
  return dims;
}

Dim Builder::to_dim(Value value, Bounds bounds) {
  return to_dims(reshape(value, {}), bounds).at(0);
}

Array Builder::require_constant(Value value, std::string_view what) const {
  if (const Array* array = value.constant()) {
    return *array;
  }
  std::vector<std::string> inputs = deciding_inputs(graph_, value);
  const std::string message = fmt::format("{} must be known when the model is compiled", what);
  if (inputs.empty()) {
    throw Error(message);
  }
  const std::string cause = fmt::format(", but depends on the input '{}'", inputs[0]);
  throw NeedsInputValues(message + cause, std::move(inputs));
}

std::vector<int64_t> Builder::require_integers(Value value, std::string_view what) const {
  if (!is_integer(value.dtype()) && value.dtype() != DType::Bool) {
    fail("{} must be integers, not {}", what, name_of(value.dtype()));
  }
  return require_constant(value, what).integers();
}

int64_t Builder::require_integer(Value value, std::string_view what) const {
  const std::vector<int64_t> values = require_integers(value, what);
  if (values.size() != 1) {
    fail("{} must be one integer, not {}", what, value.type().to_string());
  }
  return values[0];
}

void Builder::assert_all(Value condition, std::string message) {
  append(op::Assert{std::move(message)}, {reduce_all(Combiner::Min, condition)});
}

void Builder::assume_all(Value condition, std::string message) {
  append(op::Assert{std::move(message), /*is_assumption=*/true},
         {reduce_all(Combiner::Min, condition)});
}

bool Builder::is_new_check(const Dim& difference) {
  const uint64_t hash = difference.hash();
  for (const Scope& scope : scopes_) {
    const auto [first, last] = scope.checked.equal_range(hash);
    if (std::any_of(first, last, [&](const auto& entry) { return entry.second == difference; })) {
      return false;
    }
  }
  scopes_.back().checked.emplace(hash, difference);
  return true;
}

void Builder::require_not_negative(const Dim& difference, FunctionRef<std::string()> message) {
  const Bounds bounds = difference.bounds();
  if (bounds.upper < 0) {
    throw Error(message());
  }
  if (bounds.lower < 0 && is_new_check(difference)) {
    assert_all(less_equal(integer(DType::Int64, 0), from_dim(difference, DType::Int64)), message());
  }
}

void Builder::require_equal(const Dim& a, const Dim& b, std::string_view what) {
  const auto message = [&] {
    return fmt::format("{}: {} must equal {}", what, a.to_string(), b.to_string());
  };
  require_not_negative(a - b, message);
  require_not_negative(b - a, message);
}

void Builder::require_at_most(const Dim& a, const Dim& b, std::string_view what) {
  if (!provably_at_most(a, b)) {
    require_not_negative(b - a, [&] {
      return fmt::format("{}: {} must not exceed {}", what, a.to_string(), b.to_string());
    });
  }
}

Value Builder::require_shape(Value value, const Shape& shape, std::string_view what) {
  if (value.shape() == shape) {
    return value;
  }
  const auto message = [&] {
    return fmt::format("{} has the shape {}, but {} is expected", what, shape_string(value.shape()),
                       shape_string(shape));
  };
  if (value.shape().size() != shape.size()) {
    throw Error(message());
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    require_not_negative(value.shape()[axis] - shape[axis], message);
    require_not_negative(shape[axis] - value.shape()[axis], message);
  }
  return append_one(op::Reshape{shape}, {value});
}

int Builder::add_state(std::string name, Array initial, StateKind kind) {
  if (initial.dtype() == DType::String) {
    fail("the variable '{}' holds strings that change, which Tensorkiln does not support here",
         name);
  }
  int64_t& total = scopes_.front().state_bytes;
  total += static_cast<int64_t>(initial.byte_size());
  if (total > current_limits().model_bytes) {
    fail_past(&Limits::model_bytes, "the size of the model's variables");
  }
  graph_.states.push_back({std::move(name), std::move(initial), kind});
  return static_cast<int>(graph_.states.size()) - 1;
}

Value Builder::read_state(int state) {
  const Array& initial = graph_.states.at(state).initial;
  return append_one(op::ReadState{state, {initial.dtype(), to_shape(initial.shape())}}, {});
}

void Builder::write_state(int state, Value value) {
  const State& target = graph_.states.at(state);
  const std::string what = fmt::format("the new value of the variable '{}'", target.name);
  if (value.dtype() != target.initial.dtype()) {
    fail("{} is {}, but {} is expected", what, name_of(value.dtype()),
         name_of(target.initial.dtype()));
  }
  const Shape shape = to_shape(target.initial.shape());
  for (size_t axis = 0; axis < shape.size() && shape.size() == value.shape().size(); ++axis) {
    if (const Dim& extent = value.shape()[axis]; !extent.is_constant()) {
      assume_all(equal(from_dim(extent, DType::Int64), from_dim(shape[axis], DType::Int64)),
                 fmt::format("{} has the shape {}, but {} is expected", what,
                             shape_string(value.shape()), shape_string(shape)));
    }
  }
  append(op::WriteState{state}, {require_shape(value, shape, what)});
}

}  // namespace kiln

#include "plan/legalize/legalize.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <unordered_map>

#include "plan/legalize/flip_signs.h"
#include "plan/legalize/hoist_products.h"
#include "plan/legalize/legalize_products.h"
#include "plan/legalize/simplify_integers.h"

namespace kiln::plan {
namespace {

bool is_half(DType dtype) {
  return dtype == DType::Float16 || dtype == DType::BFloat16;
}

Value widened(Builder& b, Value x) {
  return is_half(x.dtype()) ? b.cast(x, DType::Float32) : x;
}

/// The type in which a mean is summed.
Value widened_for_mean(Builder& b, Value x) {
  if (is_float(x.dtype())) {
    return widened(b, x);
  }
  return b.cast(x, is_signed_integer(x.dtype()) ? DType::Int64 : DType::UInt64);
}

/// A division in which zero is no error, since it is the count of an empty set.
Value divide(Builder& b, Value sum, Value count) {
  return b.append(op::Binary{BinaryKind::Div}, {sum, count})[0];
}

Value legalize_reduce(Builder& b, op::Reduce reduce, Value x) {
  if (reduce.combiner != Combiner::Mean) {
    return b.cast(b.append(reduce, {widened(b, x)})[0], x.dtype());
  }
  Dim count = 1;
  for (const int axis : reduce.axes) {
    count = count * x.dim(axis);
  }
  reduce.combiner = Combiner::Sum;
  const Value sum = b.append(reduce, {widened_for_mean(b, x)})[0];
  return b.cast(divide(b, sum, b.from_dim(count, sum.dtype())), x.dtype());
}

Value legalize_pool(const Legalizing& context, const Node& node, Value x) {
  Builder& b = context.b;
  const op::Pool& pool = *node.as<op::Pool>();
  const Type& type = node.types[0];
  bool is_global = true;
  bool is_padded = false;
  double area = 1;
  for (size_t i = 0; i < pool.window.size(); ++i) {
    const WindowAxis& axis = pool.window[i];
    is_padded = is_padded || axis.before != 0 || axis.after != 0;
    is_global = is_global && !is_padded && axis.dilation == 1 && x.dim(i + 1) == axis.size;
    area *= static_cast<double>(axis.size);
  }
  if (is_global) {
    std::vector<int> axes(pool.window.size());
    std::iota(axes.begin(), axes.end(), 1);
    return legalize_reduce(b, {pool.combiner, axes}, x);
  }

  const bool is_mean = pool.combiner == Combiner::Mean;
  const Combiner combiner = is_mean ? Combiner::Sum : pool.combiner;
  const DType dtype = (is_mean ? widened_for_mean(b, x) : widened(b, x)).dtype();
  const auto combine = [&](Value image) {
    Window window = pool.window;
    Shape shape = type.shape;
    shape.front() = image.dim(0);
    shape.back() = image.dim(-1);
    image = context.take_padding(image, window, b.constant(identity_of(combiner, image.dtype())));
    return context.append_raw(op::Pool{combiner, window}, {image}, {{dtype, shape}}).result();
  };
  // The kernel widens as it loads.
  const bool was_widened = combiner == Combiner::Sum && x.node->is<op::Cast>() &&
                           size_of(x.node->inputs[0].dtype()) < size_of(x.dtype()) &&
                           is_integer(x.node->inputs[0].dtype()) && is_signed_integer(x.dtype());
  Value result = combine(was_widened ? x.node->inputs[0] : widened(b, x));
  if (is_mean) {
    Shape plane = x.shape();
    plane.front() = plane.back() = 1;
    result =
        divide(b, result, is_padded ? combine(b.full(dtype, plane, 1)) : b.scalar(dtype, area));
  }
  return b.cast(result, type.dtype);
}

Value legalize_mirror_pad(Builder& b, const op::Pad& pad, Value x) {
  const int skipped = pad.mode == PadMode::Reflect ? 1 : 0;
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    // These slices are known to be in range, and so need none of the builder's checks.
    const auto backwards = [&](const Dim& start, const Dim& count) {
      op::Slice slice{Shape(x.rank(), 0), std::vector<int64_t>(x.rank(), 1), x.shape()};
      slice.starts[axis] = start;
      slice.strides[axis] = -1;
      slice.shape[axis] = count;
      return b.append(slice, {x})[0];
    };
    x = b.concat({backwards(pad.before[axis] - 1 + skipped, pad.before[axis]), x,
                  backwards(x.dim(axis) - 1 - skipped, pad.after[axis])},
                 axis);
  }
  return x;
}

/// Int64 keys that order as `x` does, with NaN lowest and both zeros equal.
Value sort_keys(Builder& b, Value x) {
  const Value lowest = b.integer(DType::Int64, std::numeric_limits<int64_t>::min());
  if (!is_float(x.dtype())) {
    const Value keys = b.cast(x, DType::Int64);
    return x.dtype() == DType::UInt64 ? b.binary(BinaryKind::Xor, keys, lowest) : keys;
  }
  const Value bits = b.bitcast(b.cast(x, DType::Float64), DType::Int64);
  const Value keys = b.select(b.less(bits, b.integer(DType::Int64, 0)), b.sub(lowest, bits), bits);
  return b.select(b.not_equal(x, x), lowest, keys);
}

Values legalize_top_k(Builder& b, const op::TopK& top_k, Value x) {
  const Value indices = b.append(top_k, {sort_keys(b, x)})[1];
  return {b.gather(x, indices, -1, x.rank() - 1), indices};
}

Value legalize_first_equal(Builder& b, Value x) {
  const Value firsts = b.append(op::FirstEqual{}, {sort_keys(b, x)})[0];
  if (!is_float(x.dtype())) {
    return firsts;
  }
  return b.select(b.not_equal(x, x), b.cast(b.iota(DType::Int64, x.dim(0)), DType::Int32), firsts);
}

/// Whether a Concat joins two Float32 columns, as in making complex numbers. Two strided copies
/// would take an element at a time.
bool pairs_columns(const Node& node, const Options& options) {
  constexpr int64_t kLeastPairs = 1024;
  const Type& type = node.types[0];
  return node.as<op::Concat>()->axis == type.rank() - 1 && node.inputs.size() == 2 &&
         type.dtype == DType::Float32 && node.inputs[0].dim(-1) == 1 &&
         node.inputs[1].dim(-1) == 1 && type.size().bounds().upper >= 2 * kLeastPairs &&
         !options.favours_size;
}

Value pair_columns(Builder& b, const Values& columns, const Shape& shape) {
  const auto bits = [&](Value x) { return b.cast(b.bitcast(x, DType::UInt32), DType::UInt64); };
  const Value high =
      b.binary(BinaryKind::ShiftLeft, bits(columns[1]), b.integer(DType::UInt64, 32));
  return b.reshape(b.bitcast(b.binary(BinaryKind::Or, bits(columns[0]), high), DType::Float32),
                   shape);
}

class Legalizer {
 public:
  Legalizer(const Graph& source, Graph& result, const Options& options)
      : result_(result),
        options_(options),
        readers_(find_sole_readers(source)),
        flipped_(find_flipped_results(source, options, readers_)) {}

  void copy_region(const Region& from, Region& to) {
    for (const auto& parameter : from.parameters) {
      Node& copy = *to.parameters.emplace_back(
          std::make_unique<Node>(parameter->op, Values{}, parameter->name));
      copy.types = {{parameter->types[0].dtype, parameter->types[0].shape}};
      copy.symbols = parameter->symbols;
      copies_[parameter.get()] = copy.results();
    }
    Builder builder(result_, to, options_.folder);
    for (const auto& node : from.nodes) {
      builder.set_name(node->name);
      Values results = copy_node({builder, to, options_}, *node, copies_of(node->inputs));
      if (flipped_.contains(node.get())) {
        results[0] = with_sign_flipped(builder, results[0]);
      }
      copies_[node.get()] = std::move(results);
    }
    to.results = copies_of(from.results);
  }

 private:
  Values copies_of(const Values& values) const {
    Values copies;
    copies.reserve(values.size());
    for (const Value value : values) {
      copies.push_back(copies_.at(value.node).at(value.index));
    }
    return copies;
  }

  void hoist_products(Builder& b, const Node& loop) {
    for (const StepProduct& found : find_step_products(loop)) {
      b.set_name(found.product->name);
      const Value sequence = copies_of({found.step->inputs[0]})[0];
      hoisted_[found.product] = {found, multiply_all_steps(b, found, sequence)};
    }
    b.set_name(loop.name);
  }

  Values copy_node(const Legalizing& context, const Node& node, Values inputs) {
    Builder& b = context.b;
    expect(!node.is<op::ConvTranspose>(), "transposed convolutions are lowered before planning");
    if (node.is<op::Cast>() && flipped_.contains(node.inputs[0].node)) {
      return {widen_flipped(b, inputs[0], node.types[0].dtype)};
    }
    // Each reader widens for itself, which is cheaper than sharing the wide tensor through memory.
    for (size_t i = 0; i < inputs.size() && (is_elementwise(node) || node.is<op::Reduce>()); ++i) {
      const Node& source = *inputs[i].node;
      if (source.is<op::Cast>() && readers_.at(node.inputs[i].node) == nullptr &&
          size_of(source.inputs[0].dtype()) < size_of(inputs[i].dtype())) {
        inputs[i] = context.append_raw(source.op, source.inputs, source.types).result();
      }
    }
    if (const Value simpler = simplify_integers(b, node, inputs, readers_)) {
      return {simpler};
    }
    if (node.is<op::Bitcast>() && node.types[0].dtype == inputs[0].dtype()) {
      return {b.reshape(inputs[0], node.types[0].shape)};
    }
    if (node.is<op::While>() && !options_.favours_size && options_.choices.fuse != 0) {
      hoist_products(b, node);
    }
    if (const auto hoisted = hoisted_.find(&node); hoisted != hoisted_.end()) {
      const auto& [found, products] = hoisted->second;
      Values operands = copies_of(found.step->inputs);
      operands[0] = products;
      return {take_step(b, found, std::move(operands))};
    }
    if (node.is<op::Conv>() || node.is<op::MatMul>()) {
      return {legalize_product(context, node, inputs[0], inputs[1])};
    }
    if (node.is<op::NarrowMatMul>()) {
      return {legalize_narrow_product(context, node, std::move(inputs))};
    }
    if (node.is<op::Pool>()) {
      return {legalize_pool(context, node, inputs[0])};
    }
    if (const auto* reduce = node.as<op::Reduce>()) {
      return {legalize_reduce(b, *reduce, inputs[0])};
    }
    if (const auto* pad = node.as<op::Pad>(); pad != nullptr && pad->mode != PadMode::Constant) {
      return {legalize_mirror_pad(b, *pad, inputs[0])};
    }
    if (const auto* top_k = node.as<op::TopK>()) {
      return legalize_top_k(b, *top_k, inputs[0]);
    }
    if (node.is<op::Concat>() && pairs_columns(node, options_)) {
      return {pair_columns(b, inputs, node.types[0].shape)};
    }
    if (node.is<op::FirstEqual>()) {
      return {legalize_first_equal(b, inputs[0])};
    }
    if (const auto* iota = node.as<op::Iota>(); iota != nullptr && iota->dtype != DType::Int64) {
      return {b.cast(b.append(op::Iota{DType::Int64, iota->extent}, {})[0], iota->dtype)};
    }
    const auto* scatter = node.as<op::Scatter>();
    const bool computes = node.is<op::ArgReduce>() || node.is<op::Scan>() ||
                          node.is<op::Softmax>() || node.is<op::LayerNorm>() ||
                          (scatter != nullptr && scatter->combiner != Combiner::Replace);
    if (computes && is_half(inputs[0].dtype())) {
      std::ranges::transform(inputs, inputs.begin(), [&](Value x) { return widened(b, x); });
      return {b.cast(b.append(node.op, inputs)[0], node.types[0].dtype)};
    }
    Node& copy = context.append_raw(node.op, std::move(inputs), node.types);
    copy.symbols = node.symbols;
    copy.regions.resize(node.regions.size());
    for (size_t i = 0; i < node.regions.size(); ++i) {
      copy_region(node.regions[i], copy.regions[i]);
    }
    return copy.results();
  }

  Graph& result_;
  const Options& options_;
  SoleReaders readers_;
  std::unordered_set<const Node*> flipped_;
  std::unordered_map<const Node*, Values> copies_;
  /// For each product that is taken before its loop, the results of all steps.
  std::unordered_map<const Node*, std::pair<StepProduct, Value>> hoisted_;
};

}  // namespace

Graph legalize(const Graph& graph, const Options& options) {
  Graph result{{}, graph.output_names, graph.states, graph.symbol_count};
  Legalizer(graph, result, options).copy_region(graph.body, result.body);
  return result;
}

}  // namespace kiln::plan

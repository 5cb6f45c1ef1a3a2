// The scheduler's kernels: which algorithm a group gets, and the views that it needs.

#include <algorithm>

#include "plan/legalize/legalize.h"
#include "plan/schedule/scheduler.h"
#include "support/integers.h"

namespace kiln::plan {
namespace {

/// A heap needs no memory, and is the faster way while it is small or most keys pass it by.
bool suits_a_heap(const Dim& k, const Dim& count) {
  return k.is_constant() &&
         (provably_at_most(k * 64, count) || k.value() <= (count.is_constant() ? 16 : 256));
}

/// Whether `b` lies transposed, and has too few rows of `a` to serve for a copy to pay.
bool suits_dots(const View& a, const View& b, const Target& target) {
  constexpr int64_t kMostRows = 7;
  const Dim& rows = a.shape.end()[-2];
  return a.dtype == DType::Float32 && !b.has_dense_rows() && b.strides.end()[-2] == 1 &&
         a.has_dense_rows() && rows.bounds().upper <= kMostRows &&
         a.shape.back().bounds().upper >= target.vector_bytes / 8;
}

/// See Expression::Term::Kind::Gathered. `shape` is that of the result.
void add_gathered_views(Expression& expression, const op::Gather& gather, View data, View indices,
                        const Shape& shape) {
  const int axis = gather.axis;
  const int picked_axes = indices.rank() - 1 - gather.batch_axes;
  expression.tables.push_back(
      {data.buffer, data.dtype, {data.shape[axis]}, {data.strides[axis]}, data.offset});
  data.strides.insert(data.strides.erase(data.strides.begin() + axis), picked_axes, 0);
  indices.strides.pop_back();
  indices.strides.insert(indices.strides.begin() + gather.batch_axes, axis - gather.batch_axes, 0);
  indices.strides.resize(shape.size(), 0);
  data.shape = indices.shape = shape;
  expression.loads.insert(expression.loads.end(), {data, indices});
}

int64_t count_multiply_adds(const Node& product, const Dim& depth) {
  const Dim count = product.types[0].size() * depth;
  return count.is_constant() ? count.value() : 0;
}

}  // namespace

Expression Scheduler::make_expression(const std::vector<const Node*>& nodes, const Node* anchor,
                                      Value result) {
  using Kind = Expression::Term::Kind;
  Expression expression;
  std::unordered_map<Value, int, ValueHash> terms;
  const auto add_term = [&](Value value, Expression::Term term) {
    expression.terms.push_back(std::move(term));
    return terms[value] = static_cast<int>(expression.terms.size()) - 1;
  };
  const auto term_for = [&](Value value) {
    if (const auto found = terms.find(value); found != terms.end()) {
      return found->second;
    }
    if (value.node == anchor) {
      return add_term(value, {Kind::Anchor, value.dtype()});
    }
    if (value.constant() != nullptr && value.constant()->size() == 1 &&
        value.dtype() != DType::String) {
      return add_term(value, {Kind::Scalar, value.dtype(), 0, value.node});
    }
    expression.loads.push_back(broadcast(view_of(value), result.shape()));
    const int load = static_cast<int>(expression.loads.size()) - 1;
    return add_term(value, {Kind::Load, value.dtype(), load, value.node});
  };
  for (const Node* node : nodes) {
    Expression::Term term{Kind::Apply, node->types[0].dtype, 0, node};
    if (node->is<op::Lookup>()) {
      term.source = static_cast<int>(expression.tables.size());
      term.operands = {term_for(node->inputs[0])};
      expression.tables.push_back(dense_view_of(node->inputs[1]));
    } else if (const auto* gather = node->as<op::Gather>()) {
      term = {.kind = Kind::Gathered,
              .dtype = term.dtype,
              .source = static_cast<int>(expression.loads.size()),
              .node = node,
              .table = static_cast<int>(expression.tables.size())};
      add_gathered_views(expression, *gather, view_of(node->inputs[0]), view_of(node->inputs[1]),
                         result.shape());
    } else {
      std::ranges::transform(node->inputs, std::back_inserter(term.operands), term_for);
    }
    add_term(node->result(), std::move(term));
  }
  term_for(result);
  return expression;
}

View Scheduler::copy_to_spaced_rows(const View& view) {
  const int64_t width = size_of(view.dtype);
  Shape spaced = view.shape;
  if (!options_.favours_size && spaced.back().is_constant() &&
      spaced.back().value() * width > kCacheLine) {
    spaced.back() = odd_lines(spaced.back().value() * width) / width;
  }
  View copy = sliced(plan_.add_temporary(view.dtype, spaced), Shape(view.rank()), view.shape);
  add_copy(view, copy);
  return copy;
}

void Scheduler::add_product_inputs(Kernel& kernel) {
  const Node& node = *kernel.anchor;
  View a = view_of(node.inputs[0]);
  View b = node.is<op::Conv>() ? dense_view_of(node.inputs[1]) : view_of(node.inputs[1]);
  if (const auto* matmul = node.as<op::MatMul>()) {
    a = matmul->transpose_a ? with_axis_moved(a, a.rank() - 1, a.rank() - 2) : a;
    b = matmul->transpose_b ? with_axis_moved(b, b.rank() - 1, b.rank() - 2) : b;
    if (suits_dots(a, b, options_.target)) {
      kernel.algorithm = Algorithm::Dots;
    } else if (!b.has_dense_rows()) {
      b = copy_to_spaced_rows(b);
    }
  }
  // A dot instruction reads several elements of a row at once, past its end if need be.
  const Multiply multiply = options_.target.multiply_for(b.dtype);
  const bool uses_dots = multiply.depth > 1;
  const bool may_read_past = plan_.buffers[a.buffer].may_read_past();
  const bool reads_past = kernel.algorithm == Algorithm::Window
                              ? floor_mod(b.shape.back(), multiply.lanes) != 0
                              : floor_mod(b.shape.end()[-2], multiply.depth) != 0;
  if ((uses_dots && reads_past && !may_read_past) ||
      ((uses_dots || node.is<op::Conv>()) && !a.has_dense_rows())) {
    a = copy_to_temporary(a);
  }
  kernel.inputs = {a, b};
  kernel.multiply_adds = count_multiply_adds(node, product(depth_of(kernel)));
}

void Scheduler::schedule_fused(const Group& group) {
  const Node* anchor = group.anchor;
  Kernel kernel{Algorithm::Map, name_, anchor};
  if (anchor == nullptr) {
    // The epilogue is all there is.
  } else if (anchor->is<op::Conv>() || anchor->is<op::MatMul>()) {
    kernel.algorithm = is_depthwise(*anchor) ? Algorithm::Window : Algorithm::Contraction;
    add_product_inputs(kernel);
  } else if (anchor->is<op::Reduce>()) {
    kernel.algorithm = Algorithm::Reduce;
    kernel.prologue = make_expression(group.prologue, nullptr, anchor->inputs[0]);
  } else {
    if (anchor->is<op::Pool>() || anchor->is<op::LayerNorm>()) {
      kernel.algorithm = anchor->is<op::Pool>() ? Algorithm::Window : Algorithm::LayerNorm;
    } else if (anchor->is<op::NarrowMatMul>()) {
      kernel.algorithm = Algorithm::Narrow;
      kernel.multiply_adds = count_multiply_adds(*anchor, anchor->inputs[0].dim(-1));
    }
    for (const Value input : anchor->inputs) {
      const bool suits = kernel.algorithm == Algorithm::Map || view_of(input).has_dense_rows();
      kernel.inputs.push_back(suits ? view_of(input) : dense_view_of(input));
    }
  }
  kernel.epilogue = make_expression(group.epilogue, anchor, group.root->result());
  kernel.outputs = {destination(group.root->result())};
  add({std::move(kernel)});
}

void Scheduler::schedule_unfused(const Node& node) {
  Kernel kernel{Algorithm::Map, name_, &node};
  const Value input = node.inputs.at(0);
  const auto as = [](const View& dense, const Shape& shape) { return *reshaped(dense, shape); };
  const auto extent = [](Value value, int from, int to) {
    return product(std::span(value.shape()).subspan(from, to - from));
  };

  if (node.is<op::Softmax>()) {
    kernel.algorithm = Algorithm::Softmax;
    kernel.inputs = {view_of(input).has_dense_rows() ? view_of(input) : dense_view_of(input)};
    kernel.outputs = {destination(node.result())};
  } else if (const auto* scan = node.as<op::Scan>()) {
    const Shape shape{extent(input, 0, scan->axis), input.dim(scan->axis),
                      extent(input, scan->axis + 1, input.rank())};
    kernel.algorithm = Algorithm::Scan;
    kernel.inputs = {as(dense_view_of(input), shape)};
    kernel.outputs = {as(destination(node.result(), true), shape)};
  } else if (node.is<op::Scatter>()) {
    const Value indices = node.inputs[1];
    const Dim count = extent(indices, 0, indices.rank() - 1);
    const int depth = static_cast<int>(indices.dim(-1).value());
    kernel.algorithm = Algorithm::Scatter;
    kernel.inputs = {
        as(dense_view_of(indices), {count, depth}),
        as(dense_view_of(node.inputs[2]), {count, extent(input, depth, input.rank())})};
    kernel.outputs = {views_[node.result()] = copy_to_temporary(view_of(input))};
  } else if (const auto* top_k = node.as<op::TopK>()) {
    const Dim rows = extent(input, 0, input.rank() - 1);
    kernel.algorithm = Algorithm::TopK;
    kernel.inputs = {as(dense_view_of(input), {rows, input.dim(-1)})};
    kernel.outputs = {as(destination(node.result(1), true), {rows, top_k->k})};
    if (top_k->skipped != 0 || !(options_.favours_size || suits_a_heap(top_k->k, input.dim(-1)))) {
      kernel.outputs.push_back(plan_.add_temporary(DType::Int64, {rows, 2 * input.dim(-1)}));
    }
  } else if (node.is<op::FirstEqual>()) {
    kernel.algorithm = Algorithm::FirstEqual;
    kernel.inputs = {dense_view_of(input)};
    kernel.outputs = {destination(node.result(), true),
                      plan_.add_temporary(DType::Int64, {3 * input.dim(0)})};
  } else {
    expect(node.is<op::NonZero>(), "every op has a kernel");
    const View positions = plan_.add_temporary(DType::Int64, input.shape());
    const View count = plan_.add_temporary(DType::Int64, {});
    add({Kernel{Algorithm::NonZero, name_, &node, {view_of(input)}, {positions, count}}});
    add({ReadDims{count, node.symbols, name_}});
    views_[node.result()] = sliced(positions, {0}, node.types[0].shape);
    return;
  }
  add({std::move(kernel)});
}

}  // namespace kiln::plan

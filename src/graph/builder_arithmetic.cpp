// The builder's elementwise ops, contractions and reductions.

#include <algorithm>
#include <numeric>

#include "graph/builder.h"

namespace kiln {

Shape Builder::common_shape(const Values& operands, int kept_axes) {
  Shape common;  // From the last broadcast axis backwards.
  for (const Value operand : operands) {
    expect(operand.node != nullptr, "an operand is missing");
    for (int i = 0; i < operand.rank() - kept_axes; ++i) {
      common.resize(std::max<size_t>(common.size(), i + 1), 1);
      common[i] = broadcast_dim(common[i], operand.dim(-1 - kept_axes - i));
    }
  }
  return {common.rbegin(), common.rend()};
}

void Builder::reconcile(Values& operands, int kept_axes) {
  const Shape common = common_shape(operands, kept_axes);
  for (Value& operand : operands) {
    Shape shape = operand.shape();
    for (int i = 0; i < operand.rank() - kept_axes; ++i) {
      // A constant that differs is left for the type rule to report.
      if (Dim& dim = shape.end()[-1 - kept_axes - i]; !dim.is_constant()) {
        dim = common.end()[-1 - i];
      }
    }
    operand = broadcast(operand, shape);
  }
}

Value Builder::unary(UnaryKind kind, Value x) {
  return append_one(op::Unary{kind}, {x});
}

Value Builder::binary(BinaryKind kind, Value a, Value b) {
  Values operands{a, b};
  reconcile(operands);
  if (is_integer(b.dtype()) && kind >= BinaryKind::Div && kind <= BinaryKind::FloorMod) {
    // An empty result divides nothing, so its divisor is not checked.
    const Value is_empty = from_dim(is_less(a.type().size(), 1), DType::Bool);
    const Value is_valid = not_equal(b, scalar_like(b, 0));
    assert_all(a.type().size().bounds().lower > 0 ? is_valid : logical_or(is_valid, is_empty),
               "integer division by zero");
  }
  return append_one(op::Binary{kind}, std::move(operands));
}

Value Builder::compare(CompareKind kind, Value a, Value b) {
  Values operands{a, b};
  reconcile(operands);
  if (a.dtype() == DType::String && b.dtype() == DType::String) {
    const Shape shape = common_shape(operands);
    for (Value& operand : operands) {
      operand = operand.type().size() == 1 ? operand : broadcast(operand, shape);
    }
    const Value order = call({Routine::Compare, {}, {{DType::Int32, shape}}}, operands)[0];
    operands = {order, integer(DType::Int32, 0)};
  }
  return append_one(op::Compare{kind}, std::move(operands));
}

Value Builder::select(Value condition, Value if_true, Value if_false) {
  Values operands{condition, if_true, if_false};
  reconcile(operands);
  return append_one(op::Select{}, std::move(operands));
}

Value Builder::cast(Value x, DType dtype) {
  if (x.dtype() == dtype) {
    return with_quantization(x, nullptr);
  }
  if (x.dtype() == DType::Complex64) {
    const Value parts = bitcast(x, DType::Float32);
    return dtype == DType::Bool ? reduce(Combiner::Max, cast(parts, dtype), {-1}, false)
                                : cast(squeeze(slice_axis(parts, -1, 0, 1), {-1}), dtype);
  }
  if (dtype == DType::Complex64) {
    return bitcast(stack({cast(x, DType::Float32), full(DType::Float32, x.shape(), 0)}, -1), dtype);
  }
  return append_one(op::Cast{dtype}, {x});
}

Value Builder::lookup(Value x, Value table) {
  return append_one(op::Lookup{}, {x, table});
}

Value Builder::matmul(Value a, Value b, bool transpose_a, bool transpose_b) {
  Values operands{a, b};
  if (a.rank() >= 2 && b.rank() >= 2) {
    reconcile(operands, 2);
    const int a_axis = operands[0].rank() - (transpose_a ? 2 : 1);
    const int b_axis = operands[1].rank() - (transpose_b ? 1 : 2);
    const Dim depth =
        operands[1].dim(b_axis).is_constant() ? operands[1].dim(b_axis) : operands[0].dim(a_axis);
    for (const int side : {0, 1}) {
      Shape shape = operands[side].shape();
      shape[side == 0 ? a_axis : b_axis] = depth;
      operands[side] = require_shape(operands[side], shape, "an operand of a matrix product");
    }
  }
  return append_one(op::MatMul{transpose_a, transpose_b}, std::move(operands));
}

Value Builder::conv(Value x, Value filter, Window window, int64_t groups) {
  if (x.rank() >= 2 && filter.rank() >= 2 && !x.dim(-1).is_constant()) {
    Shape shape = x.shape();
    shape.back() = filter.dim(-2) * groups;
    x = require_shape(x, shape, "the input of a convolution");
  }
  return append_one(op::Conv{std::move(window), groups}, {x, filter});
}

Value Builder::conv_transpose(Value x, Value filter, Window window, Shape extents) {
  if (x.rank() >= 2 && filter.rank() >= 2 && !x.dim(-1).is_constant()) {
    Shape shape = x.shape();
    shape.back() = filter.dim(-2);
    x = require_shape(x, shape, "the input of a transposed convolution");
  }
  for (const Dim& extent : extents) {
    require_at_most(0, extent, "an extent of a transposed convolution");
  }
  return append_one(op::ConvTranspose{std::move(window), std::move(extents)}, {x, filter});
}

Value Builder::pool(Combiner combiner, Value x, Window window) {
  return append_one(op::Pool{combiner, std::move(window)}, {x});
}

Value Builder::reduce(Combiner combiner, Value x, const std::vector<int64_t>& axes,
                      bool keep_dims) {
  std::vector<bool> is_reduced(x.rank());
  for (const int64_t axis : axes) {
    is_reduced[normalize_axis(axis, x.rank())] = true;
  }
  std::vector<int> long_axes;
  Shape kept;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!is_reduced[axis]) {
      kept.push_back(x.dim(axis));
    } else if (x.dim(axis) != 1) {
      long_axes.push_back(axis);
    }
  }
  x = long_axes.empty() ? with_quantization(x, nullptr)
                        : append_one(op::Reduce{combiner, std::move(long_axes)}, {x});
  return keep_dims ? x : reshape(x, std::move(kept));
}

Value Builder::reduce_all(Combiner combiner, Value x) {
  std::vector<int64_t> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return reduce(combiner, x, axes, false);
}

Value Builder::arg_reduce(Combiner combiner, Value x, int64_t axis) {
  require_at_most(1, x.dim(axis), "the extent that an arg-min or arg-max searches");
  return squeeze(append_one(op::ArgReduce{combiner, normalize_axis(axis, x.rank())}, {x}), {axis});
}

Value Builder::scan(Combiner combiner, Value x, int64_t axis, bool exclusive, bool reverse) {
  return append_one(op::Scan{combiner, normalize_axis(axis, x.rank()), exclusive, reverse}, {x});
}

Value Builder::softmax(Value x, bool logarithm) {
  return append_one(op::Softmax{logarithm}, {x});
}

Value Builder::layer_norm(Value x, float epsilon) {
  return append_one(op::LayerNorm{epsilon}, {x});
}

Values Builder::top_k(Value x, const Dim& k, const Dim& skipped) {
  require_at_most(0, kiln::min(k, skipped), "the count of a top-k");
  require_at_most(k + skipped, x.dim(-1), "the count of a top-k");
  return append(op::TopK{k, skipped}, {x});
}

Value Builder::non_zero(Value condition) {
  const Value flat = reshape(condition, {condition.type().size()});
  if (flat.constant() != nullptr && flat.dtype() == DType::Bool) {
    std::vector<int64_t> positions;
    for (int64_t i = 0; i < flat.constant()->size(); ++i) {
      if (flat.constant()->integer_at(i) != 0) {
        positions.push_back(i);
      }
    }
    const auto count = static_cast<int64_t>(positions.size());
    return constant(Array::from_integers(DType::Int64, {count}, positions));
  }
  const Dim count = fresh_symbol({0, flat.dim(0).bounds().upper});
  return append(op::NonZero{count}, {flat}, {count}).at(0);
}

Value Builder::resize(Value x, op::Resize resize) {
  for (const Dim& extent : {resize.height, resize.width, x.dim(1), x.dim(2)}) {
    require_at_most(1, extent, "an extent of a resized image");
  }
  return append_one(std::move(resize), {x});
}

}  // namespace kiln

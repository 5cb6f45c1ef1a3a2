#include "emit/tflite/ops/reductions.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "emit/tflite/ops/arithmetic.h"
#include "emit/tflite/ops/integer_functions.h"
#include "emit/tflite/ops/movement.h"
#include "emit/tflite/ops/real_functions.h"

namespace kiln::emit_tflite {
namespace {

Builtin reduce_op(Combiner combiner, DType dtype) {
  switch (combiner) {
    case Combiner::Sum:
      return Builtin::SUM;
    case Combiner::Product:
      return Builtin::REDUCE_PROD;
    case Combiner::Min:
      return dtype == DType::Bool ? Builtin::REDUCE_ALL : Builtin::REDUCE_MIN;
    case Combiner::Max:
      return dtype == DType::Bool ? Builtin::REDUCE_ANY : Builtin::REDUCE_MAX;
    default:
      return Builtin::MEAN;
  }
}

Tensor integer_mean(const Tensor& x, const std::vector<int>& axes) {
  Dim count = 1;
  for (const int axis : axes) {
    count = count * x.shape[axis];
  }
  const Tensor sum = reduce(cast(x, DType::Int64), {Combiner::Sum, axes});
  const Tensor divisor = cast(reshape(x.writer->sizes({count}), {}), DType::Int64);
  return cast(integer_function(BinaryKind::Div, DType::Int64, sum, divisor), x.dtype);
}

/// Moves the elements `distance` places along the scan, with `identity` in the places left free.
Tensor shifted(const Tensor& x, const op::Scan& scan, const Dim& distance, const Tensor& identity) {
  const Dim before = scan.reverse ? 0 : distance;
  const Dim after = scan.reverse ? distance : 0;
  return slice_axis(pad_axis(x, scan.axis, before, after, identity), scan.axis, after,
                    x.shape[scan.axis]);
}

}  // namespace

Tensor combine(Combiner combiner, const Tensor& a, const Tensor& b) {
  switch (combiner) {
    case Combiner::Product:
      return a * b;
    case Combiner::Min:
      return minimum(a, b);
    case Combiner::Max:
      return maximum(a, b);
    default:
      return a + b;
  }
}

Tensor reduce(const Tensor& x, const op::Reduce& reduce) {
  Shape shape = x.shape;
  for (const int axis : reduce.axes) {
    shape[axis] = 1;
  }
  if (shape == x.shape) {
    return x;
  }
  if (reduce.combiner == Combiner::Mean && is_integer(x.dtype)) {
    return integer_mean(x, reduce.axes);
  }
  const Tensor axes = x.writer->sizes(Shape(reduce.axes.begin(), reduce.axes.end()));
  return x.writer->write(reduce_op(reduce.combiner, x.dtype), {x, axes}, {x.dtype, shape},
                         {.keep_dims = true});
}

Tensor reduce_to_extreme(const Tensor& x, const op::Reduce& by, const Tensor& identity) {
  // The kernels have their own answer for no values, and pass over NaN.
  Tensor padded = x;
  for (const int axis : by.axes) {
    if (x.dtype != DType::Bool && may_be_empty({x.shape[axis]})) {
      padded = pad_axis(padded, axis, 0, 1, identity);
    }
  }
  Tensor best = reduce(padded, by);
  if (!is_float(x.dtype) || best.shape == x.shape) {
    return best;
  }
  const Tensor total = reduce(absolute(x), {Combiner::Sum, by.axes});
  if (padded.shape != x.shape) {
    return select(equal(total, total), best, total);
  }
  return by.combiner == Combiner::Max ? with_nan_of(-total, best, Builtin::MAXIMUM)
                                      : with_nan_of(total, best, Builtin::MINIMUM);
}

Tensor arg_reduce(const Tensor& x, const op::ArgReduce& reduce) {
  if (x.dtype == DType::Int64) {
    // The kernels do not take it.
    const Tensor best = emit_tflite::reduce(x, {reduce.combiner, {reduce.axis}});
    return arg_reduce(equal(x, best), {Combiner::Max, reduce.axis});
  }
  Shape shape = x.shape;
  shape.erase(shape.begin() + reduce.axis);
  const bool is_max = reduce.combiner == Combiner::Max;
  Tensor keys = in_signed_order(x, x.dtype);
  if (is_float(x.dtype) && !x.writer->is_for_integers()) {
    // A leading NaN would win in older kernels. This makes it the worst value.
    keys = combine(reduce.combiner, x, like(x, is_max ? -INFINITY : INFINITY));
  }
  const Tensor positions =
      x.writer->write(is_max ? Builtin::ARG_MAX : Builtin::ARG_MIN,
                      {keys, x.writer->sizes({reduce.axis})}, {DType::Int64, shape});
  shape.insert(shape.begin() + reduce.axis, 1);
  return reshape(positions, shape);
}

Tensor scan(const Tensor& x, const op::Scan& scan, const Tensor& identity) {
  if (scan.combiner == Combiner::Sum) {
    return x.writer->write(Builtin::CUMSUM, {x, x.writer->integer(DType::Int32, scan.axis)},
                           x.type(), {.exclusive = scan.exclusive, .reverse = scan.reverse});
  }
  // Each step doubles the number of elements that a result covers.
  const Dim& extent = x.shape[scan.axis];
  const int64_t longest =
      std::min<int64_t>(extent.bounds().upper, std::numeric_limits<int32_t>::max());
  Tensor result = scan.exclusive ? shifted(x, scan, 1, identity) : x;
  for (int64_t distance = 1; distance < longest; distance *= 2) {
    const Tensor earlier = shifted(result, scan, min(distance, extent), identity);
    const BinaryKind kind = scan.combiner == Combiner::Max ? BinaryKind::Max : BinaryKind::Min;
    result = is_float(x.dtype) && scan.combiner != Combiner::Product
                 ? real_function(kind, result, earlier)
                 : combine(scan.combiner, result, earlier);
  }
  return result;
}

Tensor softmax(const Tensor& x, bool logarithm) {
  return apply(logarithm ? Builtin::LOG_SOFTMAX : Builtin::SOFTMAX, x);
}

Tensor layer_norm(const Tensor& x, float epsilon) {
  const op::Reduce mean{Combiner::Mean, {x.rank() - 1}};
  const Tensor centred = x - reduce(x, mean);
  return centred * apply(Builtin::RSQRT, reduce(centred * centred, mean) + epsilon);
}

}  // namespace kiln::emit_tflite

// Reading shapes, changing them, and making tensors from them.

#include "compose/ops/indexing.h"
#include "compose/ops/slicing.h"
#include "import/tensorflow/ops/op_table.h"

namespace kiln::tf {
namespace {

Value shape(Builder& b, const SourceNode& node) {
  return b.from_dims(node.input(0).shape(), node.dtype("out_type", DType::Int32));
}

Values shape_n(Builder& b, const SourceNode& node) {
  Values shapes;
  for (const Value x : node.inputs()) {
    shapes.push_back(b.from_dims(x.shape(), node.dtype("out_type", DType::Int32)));
  }
  return shapes;
}

Value size(Builder& b, const SourceNode& node) {
  return b.from_dim(node.input(0).type().size(), node.dtype("out_type", DType::Int32));
}

Value rank(Builder& b, const SourceNode& node) {
  return b.integer(DType::Int32, node.input(0).rank());
}

Value reshape(Builder& b, const SourceNode& node) {
  return b.reshape(node.input(0), b.to_dims(node.input(1), {.lower = -1}));
}

Value expand_dims(Builder& b, const SourceNode& node) {
  return b.expand_dims(node.input(0), b.require_integer(node.input(1), "the axis"));
}

Value squeeze(Builder& b, const SourceNode& node) {
  const std::vector<int64_t> axes = node.integers("squeeze_dims");
  return axes.empty() ? squeeze_all(b, node.input(0)) : b.squeeze(node.input(0), axes);
}

Value ensure_shape(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  const PartialShape declared = node.shape("shape");
  if (!declared) {
    return x;
  }
  Shape expected = to_shape(*declared);
  for (size_t axis = 0; axis < expected.size() && axis < x.shape().size(); ++axis) {
    expected[axis] = expected[axis] == -1 ? x.shape()[axis] : expected[axis];
  }
  return b.require_shape(x, expected, "the input");
}

Value bitcast(Builder& b, const SourceNode& node) {
  return b.bitcast(node.input(0), node.dtype("type"));
}

Value broadcast_to(Builder& b, const SourceNode& node) {
  return b.broadcast(node.input(0), b.to_dims(node.input(1), {.lower = 0}));
}

Value broadcast_shapes(Builder& b, const SourceNode& node) {
  return broadcast_args(b, node.input(0), node.input(1));
}

Value fill(Builder& b, const SourceNode& node) {
  return b.broadcast(b.reshape(node.input(1), {}), b.to_dims(node.input(0), {.lower = 0}));
}

template <int Fill>
Value filled_like(Builder& b, const SourceNode& node) {
  return b.full(node.input(0).dtype(), node.input(0).shape(), Fill);
}

Value empty(Builder& b, const SourceNode& node) {
  return b.full(node.dtype("dtype"), b.to_dims(node.input(0), {.lower = 0}), 0);
}

Value range_op(Builder& b, const SourceNode& node) {
  return range(b, node.input(0), node.input(1), node.input(2));
}

Value linear_space(Builder& b, const SourceNode& node) {
  const Value start = node.input(0);
  const Value stop = node.input(1);
  const Dim count = b.to_dim(node.input(2), {.lower = 1});
  const Value last = b.from_dim(max(count - 1, 1), start.dtype());
  const Value steps = b.iota(start.dtype(), count);
  const Value points = b.add(start, b.mul(b.div(b.sub(stop, start), last), steps));
  const Value inner = b.select(b.equal(steps, last), stop, points);
  return b.select(b.cast(steps, DType::Bool), inner, start);
}

}  // namespace

OpRows shape_ops() {
  return {
      {"Bitcast", bitcast},
      {"BroadcastArgs", broadcast_shapes},
      {"BroadcastTo", broadcast_to},
      {"Empty", empty},
      {"EnsureShape", ensure_shape},
      {"ExpandDims", expand_dims},
      {"Fill", fill},
      {"LinSpace", linear_space},
      {"OnesLike", filled_like<1>},
      {"Range", range_op},
      {"Rank", rank},
      {"Reshape", reshape},
      {"Shape", shape},
      {"ShapeN", shape_n, "output*N"},
      {"Size", size},
      {"Squeeze", squeeze},
      {"ZerosLike", filled_like<0>},
  };
}

}  // namespace kiln::tf

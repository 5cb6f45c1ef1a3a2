// Kernels that compute each element on its own: elementwise chains, copies, and the anchors that
// only look elements up.

#include <algorithm>
#include <utility>

#include "kernels/arithmetic.h"
#include "kernels/formula.h"
#include "kernels/generators.h"
#include "loops/math.h"
#include "support/error.h"
#include "support/integers.h"

namespace kiln::kernels {
namespace {

using loops::Opcode;

Exprs part(const Exprs& index, size_t first, size_t count) {
  return {index.begin() + first, index.begin() + first + count};
}

/// The source coordinate of an output pixel along one axis of a Resize.
Expr source_coordinate(const op::Resize& resize, Expr pixel, Expr from, Expr to) {
  const auto real = [](Expr value) { return convert(value, DType::Float32); };
  Expr scale = real(from) / real(to);
  if (resize.align_corners) {
    scale = select(to > 1, real(from - 1) / real(to - 1), scale);
  }
  if (!resize.half_pixel) {
    return real(pixel) * scale;
  }
  const Expr center = (real(pixel) + 0.5) * scale;
  return resize.kind == ResizeKind::Bilinear ? center - 0.5 : center;
}

class Anchor {
 public:
  Anchor(Frame& frame, const plan::Kernel& kernel, const Sink& sink)
      : frame_(frame), kernel_(kernel), shape_(sink.shape()) {
    for (const plan::View& input : kernel.inputs) {
      inputs_.push_back(frame.bind(input));
    }
  }

  /// Whether the output's last axis is also that of the data, so that vectors can run along it.
  bool has_vectors() const {
    const Node* node = kernel_.anchor;
    if (const auto* gather = node != nullptr ? node->as<op::Gather>() : nullptr) {
      return gather->axis + node->inputs[1].dim(-1).value() < node->inputs[0].rank();
    }
    return node == nullptr || !node->is<op::ArgReduce>() ||
           node->as<op::ArgReduce>()->axis + 1 < shape_.size();
  }

  Expr evaluate(const Exprs& index, const Lanes& lanes) const {
    const Node* node = kernel_.anchor;
    if (node == nullptr) {
      return {};
    }
    if (const auto* op = node->as<op::Gather>()) {
      return kernel_.tiling.is_packed ? gather_from_panels(index, lanes)
                                      : gather(*op, index, lanes);
    }
    if (const auto* op = node->as<op::ArgReduce>()) {
      return arg_reduce(*op, index, lanes);
    }
    if (const auto* op = node->as<op::Resize>()) {
      return resize(*op, index, lanes);
    }
    expect(node->is<op::Iota>(), "the anchor is one that a map can compute");
    return frame_.b.lane_index({DType::Int64, lanes.count}) + index[0];
  }

 private:
  Expr gather(const op::Gather& op, const Exprs& index, const Lanes& lanes) const {
    const Tensor& data = inputs_[0];
    const Tensor& indices = inputs_[1];
    const size_t picked_axes = indices.shape.size() - 1 - op.batch_axes;
    const Exprs vector = joined(part(index, 0, op.batch_axes), part(index, op.axis, picked_axes));
    Exprs source = part(index, 0, op.axis);
    for (int64_t i = 0; i < kernel_.inputs[1].shape.back().value(); ++i) {
      const Exprs position = joined(vector, {frame_.b.index(i)});
      source.push_back(
          load_checked_index(frame_, *kernel_.anchor, indices, position, data.shape[op.axis + i]));
    }
    source.insert(source.end(), index.begin() + op.axis + picked_axes, index.end());
    return data.load(source, lanes);
  }

  /// See plan/tile/share_tables.h.
  Expr gather_from_panels(Exprs index, const Lanes& lanes) const {
    loops::Builder& b = frame_.b;
    const Shape& shape = kernel_.anchor->inputs[0].shape();
    const int64_t vector = kernel_.tiling.multiply.lanes;
    const Expr panel = b.index(vector * kernel_.tiling.vectors);
    const Expr position = std::exchange(index.back(), b.index(0));
    const Expr row =
        load_checked_index(frame_, *kernel_.anchor, inputs_[1], index, frame_.dim(shape[0]));
    const Expr first = quotient(row, panel) * panel;
    const Expr width = minimum(panel, b.index(round_up(shape[0].value(), vector)) - first);
    Tensor column = inputs_[0].from({(first * shape[1].value()) + row - first});
    column.strides[0] = column.strides[0] * width;
    return column.load({position}, lanes);
  }

  Expr arg_reduce(const op::ArgReduce& op, Exprs index, const Lanes& lanes) const {
    loops::Builder& b = frame_.b;
    const Tensor& data = inputs_[0];
    if (const Bounds length = kernel_.inputs[0].shape.back().bounds();
        op.axis + 1 == shape_.size() && data.is_dense() && size_of(data.dtype) == 4 &&
        length.upper >= frame_.lanes_of(data.dtype) && frame_.target.vector_bytes >= 16) {
      const Tensor row{data.from(index).base,
                       data.dtype,
                       {data.shape.back()},
                       {data.strides.back()},
                       data.encoding};
      return find_extreme(frame_, op.combiner, row);
    }
    const loops::Variable best =
        b.variable(make_constant(b, identity_of(op.combiner, data.dtype), lanes.count));
    const loops::Variable where = b.variable(b.make({DType::Int64, lanes.count}, 0));
    b.loop(data.shape[op.axis], [&](Expr i) {
      index[op.axis] = i;
      const Expr value = data.load(index, lanes);
      const Expr is_better = op.combiner == Combiner::Max ? value > best.get() : value < best.get();
      best.set(select(is_better, value, best.get()));
      where.set(select(is_better, i, where.get()));
    });
    return where.get();
  }

  Expr resize(const op::Resize& op, const Exprs& index, const Lanes& lanes) const {
    const Tensor& image = inputs_[0];
    const Expr y = source_coordinate(op, index[1], image.shape[1], shape_[1]);
    const Expr x = source_coordinate(op, index[2], image.shape[2], shape_[2]);
    const auto pixel = [&](Expr row, Expr column) {
      return image.load({index[0], clamp(convert(row, DType::Int64), 0, image.shape[1] - 1),
                         clamp(convert(column, DType::Int64), 0, image.shape[2] - 1), index[3]},
                        lanes);
    };
    const Expr top = apply(Opcode::Floor, y);
    const Expr left = apply(Opcode::Floor, x);
    if (op.kind == ResizeKind::Nearest) {
      const Expr row = op.align_corners ? round_away(y) : top;
      return pixel(row, op.align_corners ? round_away(x) : left);
    }
    const Expr right = apply(Opcode::Ceil, x);
    const auto along_row = [&](Expr row) {
      const Expr first = pixel(row, left);
      return multiply_add(pixel(row, right) - first, x - left, first);
    };
    const Expr upper = along_row(top);
    return multiply_add(along_row(apply(Opcode::Ceil, y)) - upper, y - top, upper);
  }

  Frame& frame_;
  const plan::Kernel& kernel_;
  Exprs shape_;
  std::vector<Tensor> inputs_;
};

}  // namespace

Expr load_checked_index(Frame& frame, const Node& node, const Tensor& indices,
                        const Exprs& position, Expr extent) {
  const Expr index = convert(indices.load(position), DType::Int64);
  frame.fail_if(bitcast(index, DType::UInt64) >= bitcast(extent, DType::UInt64),
                fmt::format("node '{}': an index is out of range for {}", node.name,
                            node.inputs[0].type().to_string()));
  return index;
}

void generate_map(Frame& frame, const plan::Kernel& kernel) {
  // The elements of one task: enough to make finding its index negligible.
  constexpr int64_t kTaskSize = 2048;
  if (is_transposing(kernel)) {
    generate_transpose(frame, kernel);
    return;
  }
  loops::Builder& b = frame.b;
  const Sink sink(frame, kernel);
  const Anchor anchor(frame, kernel, sink);
  const Shape& shape = kernel.outputs[0].shape;
  if (shape.empty()) {
    frame.for_each_task({}, [&](const Exprs&) { sink.store({}, {}, anchor.evaluate({}, {})); });
    return;
  }
  const int lanes = anchor.has_vectors() ? sink.best_lanes() : 1;
  const auto stretch = [&](const Exprs& row, Expr begin, Expr end) {
    const Sink line = sink.from(row);
    const auto at = [&](Expr column) { return joined(Exprs(row.size(), b.index(0)), {column}); };
    if (const int64_t group = sink.group_size(); group > 1 && kernel.anchor == nullptr) {
      const int64_t step = group * lanes;
      const Expr whole_end = begin + (quotient(end - begin, step) * step);
      b.loop(begin, whole_end, step, [&](Expr column) {
        Sink::Stores stores;
        for (int64_t i = 0; i < step; i += lanes) {
          stores.push_back({line.from(at(column + i)), {lanes}, {}, i > 0});
        }
        line.store(stores);
      });
      begin = whole_end;
    }
    frame.for_each_vector(begin, end, lanes, [&](Expr column, const Lanes& vector) {
      line.store(at(column), vector, anchor.evaluate(joined(row, {column}), vector));
    });
  };

  // A task is a piece of one long row, or several short rows.
  const Dim& width = shape.back();
  const Expr columns = frame.dim(width);
  Shape tasks(shape.begin(), shape.end() - 1);
  if (!width.is_constant() || width.value() > kTaskSize) {
    tasks.push_back(ceil_div(width, kTaskSize));
    frame.for_each_task(tasks, [&](Exprs index) {
      const Expr begin = index.back() * kTaskSize;
      index.pop_back();
      stretch(index, begin, minimum(begin + kTaskSize, columns));
    });
  } else if (tasks.empty()) {
    frame.for_each_task({}, [&](const Exprs&) { stretch({}, b.index(0), columns); });
  } else {
    const int64_t rows = kTaskSize / std::max<int64_t>(width.value(), 4);
    const Expr height = frame.dim(tasks.back());
    tasks.back() = ceil_div(tasks.back(), rows);
    frame.for_each_task(tasks, [&](Exprs index) {
      const Expr begin = index.back() * rows;
      b.loop(begin, minimum(begin + rows, height), 1, [&](Expr row) {
        index.back() = row;
        stretch(index, b.index(0), columns);
      });
    });
  }
}

void generate_fill(Frame& frame, const plan::Kernel& kernel) {
  const Tensor source = frame.bind(kernel.inputs[0]);
  frame.for_each_task({}, [&](const Exprs&) {
    const Expr value = source.load({});
    for (const plan::View& view : kernel.outputs) {
      const Tensor output = frame.bind(view);
      const int lanes = view.has_dense_rows() ? frame.lanes_of(view.dtype) : 1;
      frame.for_each_index(std::span(output.shape).first(view.rank() - 1), [&](const Exprs& row) {
        frame.for_each_vector(frame.b.index(0), output.shape.back(), lanes,
                              [&](Expr column, const Lanes& vector) {
                                output.store(joined(row, {column}), value, vector);
                              });
      });
    }
  });
}

}  // namespace kiln::kernels

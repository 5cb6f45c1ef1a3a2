#include "graph/infer_types.h"

#include <algorithm>

#include "graph/narrow_weights.h"
#include "graph/printer.h"
#include "support/error.h"

namespace kiln {
namespace {

bool is_number(DType dtype) {
  return is_integer(dtype) || is_float(dtype);
}

bool is_real(DType dtype) {
  return is_number(dtype) || dtype == DType::Bool;
}

bool is_index(DType dtype) {
  return dtype == DType::Int32 || dtype == DType::Int64;
}

bool accepts(UnaryKind kind, DType dtype) {
  if (kind <= UnaryKind::Neg) {
    return is_number(dtype);
  }
  if (kind <= UnaryKind::CountOnes) {
    return is_integer(dtype) || (kind == UnaryKind::Not && dtype == DType::Bool);
  }
  return is_float(dtype);
}

bool accepts(BinaryKind kind, DType dtype) {
  if (kind <= BinaryKind::Max) {
    return is_number(dtype) || (kind >= BinaryKind::Min && dtype == DType::Bool);
  }
  if (kind == BinaryKind::Atan2) {
    return is_float(dtype);
  }
  if (kind <= BinaryKind::ShiftRight) {
    return is_integer(dtype) || (kind <= BinaryKind::Xor && dtype == DType::Bool);
  }
  return dtype == DType::Int16 || dtype == DType::Int32;
}

bool accepts(Combiner combiner, DType dtype) {
  const bool orders = combiner == Combiner::Min || combiner == Combiner::Max;
  return combiner == Combiner::Replace || is_number(dtype) || (orders && dtype == DType::Bool);
}

Shape part(const Shape& shape, int from, int to) {
  return {shape.begin() + from, shape.begin() + to};
}

/// One method for each op.
class Rules {
 public:
  using Types = std::vector<Type>;

  Rules(const Op& op, const Values& inputs) : op_(op), inputs_(inputs) {}

  Types operator()(const op::Parameter& op) const { return {op.type}; }
  Types operator()(const op::ReadState& op) const { return {op.type}; }
  Types operator()(const op::WriteState& /*op*/) const { return {}; }

  Types operator()(const op::Constant& op) const {
    return {{op.value.dtype(), to_shape(op.value.shape())}};
  }

  Types operator()(const op::DimValues& op) const {
    const Shape shape = to_shape(op.shape);
    require(is_integer(op.dtype) && product(shape) == op.dims.size(), "a dim for each integer");
    return {{op.dtype, shape}};
  }

  Types operator()(const op::ReadDims& /*op*/) const {
    require(is_integer(in(0).dtype) && is_static(in(0).shape), "integers of a known shape");
    return {};
  }

  Types operator()(const op::Iota& op) const {
    require(is_number(op.dtype), "a real type");
    return {{op.dtype, {op.extent}}};
  }

  Types operator()(const op::Unary& op) const {
    require(accepts(op.kind, in(0).dtype), "another element type");
    return {{in(0).dtype, in(0).shape}};
  }

  Types operator()(const op::Binary& op) const {
    require_same_dtype(0, 1);
    require(accepts(op.kind, in(0).dtype), "another element type");
    return {{in(0).dtype, elementwise_shape()}};
  }

  Types operator()(const op::Compare& /*op*/) const {
    require_same_dtype(0, 1);
    require(is_real(in(0).dtype), "real operands");
    return {{DType::Bool, elementwise_shape()}};
  }

  Types operator()(const op::Select& /*op*/) const {
    require(in(0).dtype == DType::Bool, "a bool condition");
    require_same_dtype(1, 2);
    return {{in(1).dtype, elementwise_shape()}};
  }

  Types operator()(const op::Cast& op) const {
    require(is_real(in(0).dtype) && is_real(op.dtype), "real types");
    return {{op.dtype, in(0).shape}};
  }

  Types operator()(const op::Lookup& /*op*/) const {
    require(is_integer(in(0).dtype) && size_of(in(0).dtype) == 1 && in(1).shape == Shape{256},
            "8-bit integers and a table of 256");
    return {{in(1).dtype, in(0).shape}};
  }

  Types operator()(const op::Bitcast& op) const {
    require(in(0).size() * size_of(in(0).dtype) == op.type.size() * size_of(op.type.dtype),
            "types of the same size");
    require((in(0).dtype == DType::String) == (op.type.dtype == DType::String), "numbers");
    return {op.type};
  }

  Types operator()(const op::Reshape& op) const {
    const Dim size = product(op.shape);
    require(!size.is_constant() || !in(0).size().is_constant() || size == in(0).size(),
            "as many elements as its result");
    return moved(op.shape);
  }

  Types operator()(const op::Transpose& op) const {
    std::vector<bool> seen(in(0).rank());
    require(op.permutation.size() == seen.size(), "a permutation of all axes");
    Shape shape;
    for (const int axis : op.permutation) {
      require(has_axis(axis) && !seen[axis], "a permutation of all axes");
      seen[axis] = true;
      shape.push_back(in(0).shape[axis]);
    }
    Types types = moved(shape);
    if (const auto& old = in(0).quantization; old && old->per_axis()) {
      auto followed = std::make_shared<Quantization>(*old);
      followed->axis = std::ranges::find(op.permutation, old->axis) - op.permutation.begin();
      types[0].quantization = followed;
    }
    return types;
  }

  Types operator()(const op::Broadcast& op) const {
    require(op.shape.size() >= in(0).shape.size(), "no more axes than its result");
    for (int i = 1; i <= in(0).rank(); ++i) {
      const Dim& from = in(0).shape.end()[-i];
      const Dim& to = op.shape.end()[-i];
      require(from == to || from == 1 || !from.is_constant() || !to.is_constant(),
              "extents that are 1 or those of its result");
    }
    return moved(op.shape);
  }

  Types operator()(const op::Slice& op) const {
    const size_t rank = in(0).rank();
    require(op.starts.size() == rank && op.strides.size() == rank && op.shape.size() == rank,
            "a start, a stride and an extent for each axis");
    return moved(op.shape);
  }

  Types operator()(const op::UpdateSlice& op) const {
    require_same_dtype(0, 1);
    require(in(1).rank() == in(0).rank() && op.starts.size() == in(0).shape.size(), "equal ranks");
    return {in(0)};
  }

  Types operator()(const op::Pad& op) const {
    Shape shape = in(0).shape;
    require_same_dtype(0, 1);
    require(in(1).rank() == 0, "a scalar to fill with");
    require(op.before.size() == shape.size() && op.after.size() == shape.size(),
            "two amounts for each axis");
    for (size_t i = 0; i < shape.size(); ++i) {
      shape[i] = op.before[i] + shape[i] + op.after[i];
    }
    return moved(shape);
  }

  Types operator()(const op::Concat& op) const {
    require(has_axis(op.axis), "an axis within its rank");
    Shape shape = in(0).shape;
    for (size_t i = 1; i < inputs_.size(); ++i) {
      require_same_dtype(0, i);
      require(in(i).rank() == in(0).rank(), "equal ranks");
      for (int axis = 0; axis < in(0).rank(); ++axis) {
        require(axis == op.axis || in(i).shape[axis] == shape[axis], "equal other extents");
      }
      shape[op.axis] = shape[op.axis] + in(i).shape[op.axis];
    }
    return moved(shape);
  }

  Types operator()(const op::Gather& op) const {
    const Shape& data = in(0).shape;
    const Shape& indices = in(1).shape;
    const int depth = index_depth(op.axis);
    require(op.batch_axes >= 0 && op.batch_axes <= op.axis && op.batch_axes < in(1).rank() &&
                part(data, 0, op.batch_axes) == part(indices, 0, op.batch_axes),
            "equal batch axes");
    return moved(
        joined(joined(part(data, 0, op.axis), part(indices, op.batch_axes, in(1).rank() - 1)),
               part(data, op.axis + depth, in(0).rank())));
  }

  Types operator()(const op::Scatter& op) const {
    const int depth = index_depth(0);
    require_same_dtype(0, 2);
    require(accepts(op.combiner, in(0).dtype) && op.combiner != Combiner::Mean,
            "another element type");
    require(in(2).shape == joined(part(in(1).shape, 0, in(1).rank() - 1),
                                  part(in(0).shape, depth, in(0).rank())),
            "an update for each index");
    return {in(0)};
  }

  Types operator()(const op::MatMul& op) const {
    const Shape& a = in(0).shape;
    const Shape& b = in(1).shape;
    require(a.size() >= 2 && b.size() >= 2, "ranks of at least 2");
    require(a.end()[op.transpose_a ? -2 : -1] == b.end()[op.transpose_b ? -1 : -2],
            "equal inner extents");
    Shape shape = broadcast(part(a, 0, in(0).rank() - 2), part(b, 0, in(1).rank() - 2));
    shape.push_back(a.end()[op.transpose_a ? -1 : -2]);
    shape.push_back(b.end()[op.transpose_b ? -2 : -1]);
    return {{accumulator_dtype(), shape}};
  }

  Types operator()(const op::NarrowMatMul& op) const {
    require(in(0).rank() >= 1 && in(0).shape.back().is_constant(), "a known depth");
    const bool has_floats = in(0).dtype == DType::Float32;
    require(has_floats ? inputs_.size() > 2 : in(0).quantization && inputs_.size() < 4,
            "floats with scales, or quantised bytes without zero points");
    require(is_narrow_layout(op, in(0).shape.back().value(), std::span(inputs_).subspan(1)),
            "constant weights in panels");
    Shape shape = in(0).shape;
    shape.back() = op.columns;
    return {{inputs_.size() > 2 ? DType::Float32 : DType::Int32, shape}};
  }

  Types operator()(const op::Conv& op) const {
    Shape shape = windowed_shape(op.window);
    require_filter(op.window);
    const Shape& filter = in(1).shape;
    require(op.groups > 0 && filter.end()[-2] * op.groups == shape.back() &&
                filter.back().value() % op.groups == 0,
            "a filter that suits the input's channels");
    shape.back() = filter.back();
    return {{accumulator_dtype(), shape}};
  }

  Types operator()(const op::ConvTranspose& op) const {
    const Shape input = windowed_shape(op.window);
    require_filter(op.window);
    require(in(1).shape.end()[-2] == input.back(), "a filter that suits the input's channels");
    require(op.extents.size() == op.window.size(), "an extent for each spatial axis");
    return {{accumulator_dtype(), joined(joined({input[0]}, op.extents), {in(1).shape.back()})}};
  }

  Types operator()(const op::Pool& op) const {
    require(is_number(in(0).dtype) && op.combiner != Combiner::Product &&
                op.combiner != Combiner::Replace,
            "numbers");
    return {{in(0).dtype, windowed_shape(op.window)}};
  }

  Types operator()(const op::Reduce& op) const {
    require_combiner(op.combiner);
    Shape shape = in(0).shape;
    int previous = -1;
    for (const int axis : op.axes) {
      require(has_axis(axis) && axis > previous, "ascending axes within its rank");
      shape[axis] = 1;
      previous = axis;
    }
    return {{in(0).dtype, shape}};
  }

  Types operator()(const op::ArgReduce& op) const {
    require_combiner(op.combiner);
    require(has_axis(op.axis), "an axis within its rank");
    Shape shape = in(0).shape;
    shape[op.axis] = 1;
    return {{DType::Int64, shape}};
  }

  Types operator()(const op::Scan& op) const {
    require_combiner(op.combiner);
    require(has_axis(op.axis) && op.combiner != Combiner::Mean, "an axis within its rank");
    return {{in(0).dtype, in(0).shape}};
  }

  Types operator()(const op::Softmax& /*op*/) const { return float_rows(); }
  Types operator()(const op::LayerNorm& /*op*/) const { return float_rows(); }

  Types operator()(const op::TopK& op) const {
    require(in(0).rank() >= 1 && is_real(in(0).dtype), "real numbers of rank 1 or more");
    Shape shape = in(0).shape;
    shape.back() = op.k;
    return {{in(0).dtype, shape, in(0).quantization}, {DType::Int32, shape}};
  }

  Types operator()(const op::NonZero& op) const {
    require(in(0).dtype == DType::Bool && in(0).rank() == 1, "a bool vector");
    return {{DType::Int64, {op.count}}};
  }

  Types operator()(const op::FirstEqual& /*op*/) const {
    require(is_number(in(0).dtype) && in(0).rank() == 1, "a vector of numbers");
    return {{DType::Int32, in(0).shape}};
  }

  Types operator()(const op::Resize& op) const {
    require(in(0).rank() == 4, "rank 4");
    require(op.kind == ResizeKind::Nearest || in(0).dtype == DType::Float32, "float32");
    return moved({in(0).shape[0], op.height, op.width, in(0).shape[3]});
  }

  Types operator()(const op::RuntimeCall& op) const { return op.results; }

  Types operator()(const op::Assert& /*op*/) const {
    require(in(0).dtype == DType::Bool && in(0).rank() == 0, "a bool scalar");
    return {};
  }

  Types operator()(const op::If& /*op*/) const { internal_error("regions give If its types"); }
  Types operator()(const op::While& /*op*/) const {
    internal_error("regions give While its types");
  }

 private:
  const Type& in(size_t index) const {
    expect(index < inputs_.size() && inputs_[index].node != nullptr, "an operand is missing");
    return inputs_[index].type();
  }

  void require(bool holds, std::string_view need) const {
    if (holds) {
      return;
    }
    std::string operands;
    for (const Value input : inputs_) {
      operands += (operands.empty() ? "" : ", ") + input.type().to_string();
    }
    fail("{} needs {}, but got {}", op_name(op_), need, operands);
  }

  bool has_axis(int axis) const { return axis >= 0 && axis < in(0).rank(); }

  void require_same_dtype(size_t first, size_t second) const {
    require(in(first).dtype == in(second).dtype, "operands of one element type");
  }

  void require_combiner(Combiner combiner) const {
    require(accepts(combiner, in(0).dtype) && combiner != Combiner::Replace,
            "another element type");
  }

  Types moved(const Shape& shape) const { return {{in(0).dtype, shape, in(0).quantization}}; }

  Types float_rows() const {
    require(is_float(in(0).dtype) && in(0).rank() >= 1, "floats of rank 1 or more");
    return {{in(0).dtype, in(0).shape}};
  }

  Shape broadcast(Shape a, Shape b) const {
    if (a.size() < b.size()) {
      std::swap(a, b);
    }
    for (int i = 1; i <= static_cast<int>(b.size()); ++i) {
      Dim& result = a.end()[-i];
      const Dim& other = b.end()[-i];
      require(result == other || result == 1 || other == 1, "shapes that broadcast");
      result = result == 1 ? other : result;
    }
    return a;
  }

  Shape elementwise_shape() const {
    Shape shape;
    for (const Value input : inputs_) {
      shape = broadcast(std::move(shape), input.shape());
    }
    return shape;
  }

  int index_depth(int axis) const {
    require(is_index(in(1).dtype) && in(1).rank() >= 1 && in(1).shape.back().is_constant(),
            "int32 or int64 index vectors of a known length");
    const int64_t depth = in(1).shape.back().value();
    require(axis >= 0 && depth <= in(0).rank() - axis, "no more indices than axes");
    return static_cast<int>(depth);
  }

  DType accumulator_dtype() const {
    const auto is_narrow = [](const Type& type) {
      return type.quantization && is_integer(type.dtype) && size_of(type.dtype) <= 2;
    };
    if (!is_narrow(in(0)) || !is_narrow(in(1))) {
      require_same_dtype(0, 1);
      require(is_number(in(0).dtype), "real numbers");
      return in(0).dtype;
    }
    for (const Value input : inputs_) {
      const auto& points = input.type().quantization->zero_points;
      require(!points.empty() && std::ranges::count(points, points[0]) == points.size(),
              "a single zero point for each operand");
    }
    return size_of(in(0).dtype) == 2 ? DType::Int64 : DType::Int32;
  }

  Shape windowed_shape(const Window& window) const {
    constexpr int64_t kLargest = int64_t{1} << 30;
    Shape shape = in(0).shape;
    require(shape.size() == window.size() + 2, "a batch axis, the spatial axes and channels");
    for (size_t i = 0; i < window.size(); ++i) {
      const WindowAxis& axis = window[i];
      const auto [least, most] = std::minmax({axis.size, axis.stride, axis.dilation});
      require(least >= 1 && most <= kLargest, "positive window sizes, strides and dilations");
      require(axis.before.bounds().upper >= 0 || std::holds_alternative<op::ConvTranspose>(op_),
              "padding that is not negative");
      shape[i + 1] = axis.output_extent(shape[i + 1]);
    }
    return shape;
  }

  void require_filter(const Window& window) const {
    require(in(1).rank() == in(0).rank() && is_static(in(1).shape),
            "a filter of known shape and of the input's rank");
    for (size_t i = 0; i < window.size(); ++i) {
      require(in(1).shape[i] == window[i].size, "a filter of the window's size");
    }
  }

  const Op& op_;
  const Values& inputs_;
};

}  // namespace

std::vector<Type> infer_types(const Op& op, const Values& inputs) {
  // Importers split axes, so ranks go higher than those of inputs. Without any limit, the size of a
  // tensor with thousands of open extents would take seconds to multiply out.
  constexpr int kMostAxes = 64;
  std::vector<Type> types = std::visit(Rules(op, inputs), op);
  for (const Type& type : types) {
    if (type.rank() > kMostAxes) {
      fail("a tensor has rank {}, but the limit is {}", type.rank(), kMostAxes);
    }
    if (std::ranges::any_of(type.shape, [](const Dim& dim) { return dim.bounds().upper < 0; })) {
      fail("the shape {} has a negative extent", shape_string(type.shape));
    }
    type.size();  // Throws on overflow, so that no later stage has to check.
  }
  return types;
}

}  // namespace kiln

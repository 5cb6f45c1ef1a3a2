#include "compose/quantized/fixed_point.h"
#include "import/tflite/ops/op_table.h"

namespace kiln::tflite {
namespace {

/// For each output along one axis: the two inputs that it blends, and their weights.
struct Blend {
  Value first;
  Value second;
  Value first_weight;
  Value second_weight;
};

/// The extents whose ratio maps outputs to inputs.
std::pair<Dim, Dim> mapped_extents(const Dim& input, const Dim& output, const op::Resize& resize) {
  const Dim corner = resize.align_corners ? is_less(1, output) : 0;
  return {input - corner, output - corner};
}

/// The weights are shaped to broadcast along `axis` of an image.
Blend make_blend(Builder& b, Value first, Value second, Value fraction, double one,
                 const Dim& input, int axis) {
  const Value last = b.from_dim(input - 1, DType::Int32);
  Shape shape(4 - axis, 1);
  shape[0] = fraction.dim(0);
  fraction = b.reshape(fraction, shape);
  return {.first = b.min(b.cast(first, DType::Int32), last),
          .second = b.min(b.cast(second, DType::Int32), last),
          .first_weight = b.sub(b.scalar_like(fraction, one), fraction),
          .second_weight = fraction};
}

Blend real_blend(Builder& b, Value x, int axis, const Dim& extent, const op::Resize& resize) {
  const auto [from, to] = mapped_extents(x.dim(axis), extent, resize);
  const Value scale = b.div(b.from_dim(from, DType::Float32), b.from_dim(to, DType::Float32));
  const double offset = resize.half_pixel ? 0.5 : 0;
  const Value position = b.sub(b.mul(b.add(b.iota(DType::Float32, extent), offset), scale), offset);
  const Value first = b.max(b.unary(UnaryKind::Floor, position), 0);
  return make_blend(b, first, b.unary(UnaryKind::Ceil, position), b.sub(position, first), 1,
                    x.dim(axis), axis);
}

constexpr int kFractionBits = 10;
constexpr int kOne = 1 << kFractionBits;

Blend fixed_blend(Builder& b, Value x, int axis, const Dim& extent, const op::Resize& resize) {
  const auto [from, to] = mapped_extents(x.dim(axis), extent, resize);
  const Dim scale = floor_div((from * kOne) + floor_div(to, 2), to);
  const Dim offset = resize.half_pixel ? floor_div(scale, 2) - (kOne / 2) : 0;
  const Value position = b.add(b.mul(b.iota(x.dtype(), extent), b.from_dim(scale, x.dtype())),
                               b.from_dim(offset, x.dtype()));
  const Value first = b.max(shift_right(b, position, kFractionBits), 0);
  const Value second = shift_right(b, b.add(position, kOne - 1), kFractionBits);
  return make_blend(b, first, second, b.sub(position, b.mul(first, kOne)), kOne, x.dim(axis), axis);
}

/// Unsigned bytes are blended in Float32, and the order of the four terms decides the last bit.
Value bilinear_uint8(Builder& b, Value x, const op::Resize& resize, bool exact) {
  Value sum;
  if (exact) {
    const Blend rows = real_blend(b, x, 1, resize.height, resize);
    const Blend columns = real_blend(b, x, 2, resize.width, resize);
    for (const auto& [column, column_weight] : {std::pair(columns.first, columns.first_weight),
                                                std::pair(columns.second, columns.second_weight)}) {
      const Value narrowed = b.gather(x, column, 2);
      for (const auto& [row, row_weight] :
           {std::pair(rows.first, rows.first_weight), std::pair(rows.second, rows.second_weight)}) {
        const Value corner = b.cast(b.gather(narrowed, row, 1), DType::Float32);
        const Value term = b.mul(b.mul(corner, row_weight), column_weight);
        sum = sum ? b.add(sum, term) : term;
      }
    }
  } else {
    sum = b.resize(b.cast(x, DType::Float32), resize);
  }
  return b.cast(b.add(sum, 0.5), x.dtype());
}

/// Signed integers are blended in fixed point. Its coarse scale moves the samples, so no float
/// form comes within a step of it.
Value bilinear_signed(Builder& b, Value x, const op::Resize& resize) {
  Value sum = b.cast(x, x.dtype() == DType::Int8 ? DType::Int32 : DType::Int64);
  for (const int axis : {2, 1}) {
    const Blend blend = fixed_blend(b, sum, axis, axis == 1 ? resize.height : resize.width, resize);
    sum = b.add(b.mul(b.gather(sum, blend.first, axis), blend.first_weight),
                b.mul(b.gather(sum, blend.second, axis), blend.second_weight));
  }
  // Ties go away from zero.
  const Value is_negative = b.cast(b.less(sum, b.scalar_like(sum, 0)), sum.dtype());
  sum = b.add(b.sub(sum, is_negative), kOne * (kOne / 2.0));
  return b.cast(shift_right(b, sum, 2 * kFractionBits), x.dtype());
}

op::Resize read_resize(Builder& b, const SourceOp& source, ResizeKind kind) {
  const std::vector<Dim> size = b.to_dims(source.input(1), {.lower = 1});
  if (size.size() != 2) {
    fail("the size must have 2 entries, not {}", size.size());
  }
  return {.kind = kind,
          .height = size[0],
          .width = size[1],
          .align_corners = source.options().align_corners,
          .half_pixel = source.options().half_pixel};
}

Value import_bilinear(Builder& b, const SourceOp& source) {
  const Value x = source.input(0, 4);
  const op::Resize resize = read_resize(b, source, ResizeKind::Bilinear);
  if (x.dtype() == DType::UInt8) {
    return bilinear_uint8(b, x, resize, source.exact());
  }
  if (x.dtype() == DType::Int8 || x.dtype() == DType::Int16) {
    return bilinear_signed(b, x, resize);
  }
  return b.resize(x, resize);
}

Value import_nearest(Builder& b, const SourceOp& source) {
  return b.resize(source.input(0, 4), read_resize(b, source, ResizeKind::Nearest));
}

}  // namespace

OpRows resize_ops() {
  return {
      {"RESIZE_BILINEAR", import_bilinear},
      {"RESIZE_NEAREST_NEIGHBOR", import_nearest},
  };
}

}  // namespace kiln::tflite

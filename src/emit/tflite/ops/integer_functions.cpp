#include "emit/tflite/ops/integer_functions.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "emit/tflite/element_types.h"
#include "emit/tflite/ops/arithmetic.h"
#include "emit/tflite/ops/indexing.h"
#include "emit/tflite/ops/movement.h"
#include "support/error.h"

namespace kiln::emit_tflite {
namespace {

Tensor floor_mod(const Tensor& a, const Tensor& b) {
  return combine(Builtin::FLOOR_MOD, a, b);
}

/// TFLite cannot divide in 64 bits. Each float quotient gives 21 more bits of the exact one, and
/// the first is made a little smaller so that it cannot overflow.
Tensor divide_exactly(Tensor multiple, const Tensor& divisor) {
  constexpr double kJustBelowOne = 1 - 0x1p-22;
  const Tensor real_divisor = cast(divisor, DType::Float32);
  Tensor quotient = like(multiple, 0);
  for (const double scale : {kJustBelowOne, 1.0, 1.0, 1.0}) {
    const Tensor estimate = cast(multiple, DType::Float32) / real_divisor * scale;
    const Tensor part = cast(apply(Builtin::ROUND, estimate), DType::Int64);
    quotient = quotient + part;
    multiple = multiple - part * divisor;
  }
  return quotient;
}

Tensor remainder(const Tensor& a, const Tensor& b) {
  const Tensor rest = floor_mod(a, b);
  const Tensor signs_differ = compare(Builtin::NOT_EQUAL, is_negative(a), is_negative(b));
  return select(minimum(signs_differ, compare(Builtin::NOT_EQUAL, rest, like(a, 0))), rest - b,
                rest);
}

Tensor divide(const Tensor& a, const Tensor& b) {
  return a.dtype == DType::Int32 ? a / b : divide_exactly(a - remainder(a, b), b);
}

Tensor floor_divide(const Tensor& a, const Tensor& b) {
  if (a.dtype == DType::Int32) {
    return combine(Builtin::FLOOR_DIV, a, b);
  }
  const Tensor rest = remainder(a, b);
  const Tensor quotient = divide_exactly(a - rest, b);
  return quotient - cast(compare(Builtin::NOT_EQUAL, rest, floor_mod(a, b)), a.dtype);
}

/// The kernels fail on a divisor of zero, which a model may compute and then not select.
Tensor non_zero_divisor(const Tensor& b) {
  if (b.constant && std::ranges::count(b.constant->integers(), 0) == 0) {
    return b;
  }
  return b + cast(equal(b, like(b, 0)), b.dtype);
}

/// By repeated squaring, since POW goes through doubles and does not wrap.
Tensor power(const Tensor& a, const Tensor& b, DType dtype) {
  const Tensor one = like(a, 1);
  Tensor square = a;
  Tensor result = broadcast(one, common_shape(a.shape, b.shape));
  if (b.constant && b.constant->size() == 1 && b.constant->integer_at(0) >= 0) {
    for (int64_t rest = b.constant->integer_at(0); rest > 0; rest /= 2) {
      result = rest % 2 == 1 ? result * square : result;
      square = square * square;
    }
    return result;
  }
  // TensorFlow and TFLite fail too.
  a.writer->require(compare(Builtin::LESS_EQUAL, like(b, 0), b));
  const int bits = std::min((8 * size_of(dtype)) - (is_signed_integer(dtype) ? 1 : 0), 63);
  for (int bit = 0; bit < bits; ++bit) {
    const int64_t weight = int64_t{1} << bit;
    const Tensor low = bit + 1 < bits ? floor_mod(b, a.writer->integer(b.dtype, 2 * weight)) : b;
    result = result * select(less(low, a.writer->integer(b.dtype, weight)), one, square);
    square = square * square;
  }
  return result;
}

/// Applies an op on the bits of Int32 to Int64 too, as pairs of words.
Tensor on_words(const Tensor& a, const Tensor& b,
                FunctionRef<Tensor(const Tensor&, const Tensor&)> apply_to_words) {
  if (a.dtype == DType::Int32) {
    return apply_to_words(a, b);
  }
  Tensors words;
  for (const Tensor& operand : {a, b}) {
    Shape shape = operand.shape;
    shape.emplace_back(2);
    words.push_back(bitcast(operand, {DType::Int32, shape}));
  }
  return bitcast(apply_to_words(words[0], words[1]), {a.dtype, common_shape(a.shape, b.shape)});
}

Tensor xor_words(const Tensor& a, const Tensor& b) {
  return combine(Builtin::BITWISE_XOR, a, b);
}

/// a + b = (a ^ b) + 2 (a & b). Halving first keeps the sum from overflowing, and the lowest bit is
/// a product.
Tensor and_words(const Tensor& a, const Tensor& b) {
  const auto half = [](const Tensor& x) { return combine(Builtin::RIGHT_SHIFT, x, like(x, 1)); };
  const Tensors halves{half(a), half(b), half(xor_words(a, b))};
  const Tensors lowest{a - halves[0] * 2, b - halves[1] * 2};
  const Tensor upper = halves[0] + halves[1] - halves[2];
  return upper + lowest[0] * lowest[1];
}

Tensor or_words(const Tensor& a, const Tensor& b) {
  const Tensor either = xor_words(a, b);
  return xor_words(either, and_words(a, b));
}

/// The entry for each shift count, from a table that `entry` fills.
Tensor by_shift_count(const Tensor& count, DType dtype, FunctionRef<uint64_t(int)> entry) {
  const int bits = 8 * size_of(dtype);
  Array table(count.dtype, {bits});
  for (int i = 0; i < bits; ++i) {
    table.set_integer(i, static_cast<int64_t>(entry(i)));
  }
  if (count.constant && count.constant->size() == 1) {
    const int64_t shift = std::clamp<int64_t>(count.constant->integer_at(0), 0, bits - 1);
    return reshape(count.writer->integer(count.dtype, table.integer_at(shift)), count.shape);
  }
  const Tensor clamped = minimum(maximum(count, like(count, 0)), like(count, bits - 1));
  return take(count.writer->constant(table), clamped, 0);
}

Tensor shift_left(const Tensor& a, const Tensor& count, DType dtype) {
  return a * by_shift_count(count, dtype, [](int shift) { return uint64_t{1} << shift; });
}

Tensor shift_right(const Tensor& a, const Tensor& count, DType dtype) {
  if (a.dtype == DType::Int32) {
    return combine(Builtin::RIGHT_SHIFT, a,
                   by_shift_count(count, dtype, [](int shift) { return shift; }));
  }
  if (dtype == DType::UInt64 && count.constant == Array::from_integers(a.dtype, {}, {{32}})) {
    Shape pairs = a.shape;
    pairs.emplace_back(2);
    const Tensor high = slice_axis(bitcast(a, {DType::Int32, pairs}), a.rank(), 1, 1);
    return hold(bitcast(high, {DType::UInt32, a.shape}));
  }
  // 2^63 does not fit, so the division takes two steps.
  Tensor result = a;
  for (const int odd : {0, 1}) {
    const auto factor = [&](int shift) { return uint64_t{1} << ((shift + odd) / 2); };
    result = floor_divide(result, by_shift_count(count, dtype, factor));
  }
  if (dtype == DType::UInt64) {
    const auto carry = [](int shift) { return uint64_t{2} << (63 - shift); };
    const Tensor has_top_bit = cast(is_negative(a), a.dtype);
    result = result + has_top_bit * by_shift_count(count, dtype, carry);
  }
  return result;
}

Tensor logical_function(BinaryKind kind, const Tensor& a, const Tensor& b) {
  if (kind == BinaryKind::Xor) {
    return compare(Builtin::NOT_EQUAL, a, b);
  }
  return kind == BinaryKind::And || kind == BinaryKind::Min ? minimum(a, b) : maximum(a, b);
}

Tensor division(BinaryKind kind, DType dtype, const Tensor& a, const Tensor& b) {
  if (dtype == DType::UInt64) {
    fail("TFLite cannot divide uint64");
  }
  const Tensor divisor = non_zero_divisor(b);
  switch (kind) {
    case BinaryKind::Div:
      return divide(a, divisor);
    case BinaryKind::FloorDiv:
      return floor_divide(a, divisor);
    case BinaryKind::Rem:
      return remainder(a, divisor);
    default:
      return floor_mod(a, divisor);
  }
}

}  // namespace

Tensor integer_function(UnaryKind kind, DType dtype, const Tensor& x) {
  switch (kind) {
    case UnaryKind::Abs:
      return is_unsigned_integer(dtype) ? x : narrow(absolute(x), dtype);
    case UnaryKind::Neg:
      return narrow(-x, dtype);
    case UnaryKind::Not:
      return dtype == DType::Bool ? apply(Builtin::LOGICAL_NOT, x) : narrow(like(x, -1) - x, dtype);
    default:
      fail("TFLite cannot count bits");
  }
}

Tensor integer_function(BinaryKind kind, DType dtype, const Tensor& a, const Tensor& b) {
  if (dtype == DType::Bool) {
    return logical_function(kind, a, b);
  }
  switch (kind) {
    case BinaryKind::Add:
      return narrow(a + b, dtype);
    case BinaryKind::Sub:
      return narrow(a - b, dtype);
    case BinaryKind::Mul:
      return narrow(a * b, dtype);
    case BinaryKind::Div:
    case BinaryKind::FloorDiv:
    case BinaryKind::Rem:
    case BinaryKind::FloorMod:
      return narrow(division(kind, dtype, a, b), dtype);
    case BinaryKind::Pow:
      return narrow(power(a, b, dtype), dtype);
    case BinaryKind::Min:
    case BinaryKind::Max: {
      const Tensor left = in_signed_order(a, dtype);
      const Tensor right = in_signed_order(b, dtype);
      return in_signed_order(kind == BinaryKind::Min ? minimum(left, right) : maximum(left, right),
                             dtype);
    }
    case BinaryKind::And:
      return on_words(a, b, &and_words);
    case BinaryKind::Or:
      return on_words(a, b, &or_words);
    case BinaryKind::Xor:
      return on_words(a, b, &xor_words);
    case BinaryKind::ShiftLeft:
      return narrow(shift_left(a, b, dtype), dtype);
    case BinaryKind::ShiftRight:
      return shift_right(a, b, dtype);
    default:
      fail("it is quantised, and only float models are converted");
  }
}

Tensor in_signed_order(const Tensor& x, DType dtype) {
  if (dtype == DType::Bool) {
    return cast(x, DType::Int32);
  }
  if (dtype != DType::UInt64) {
    return x;
  }
  return on_words(x, x.writer->integer(x.dtype, std::numeric_limits<int64_t>::min()), &xor_words);
}

}  // namespace kiln::emit_tflite

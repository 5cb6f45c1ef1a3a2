// Within this file, a complex tensor is Float32 with a last axis of two: real and imaginary.

#include "compose/ops/fft.h"

#include <bit>

#include "compose/ops/fft_by_products.h"
#include "compose/ops/fft_tables.h"
#include "compose/ops/indexing.h"

namespace kiln {
namespace {

/// Up to these lengths, one matrix product is the whole transform.
constexpr int64_t kLongestDirect = 32;
constexpr int64_t kLongestDirectPrime = 127;
constexpr int64_t kLongest = int64_t{1} << 26;

Value conjugate_pairs(Builder& b, Value z) {
  return b.mul(z, complex_table(b, 1, [](int64_t) { return Complex(1, -1); }));
}

Value multiply_pairs(Builder& b, Value z, Value factors) {
  const Value real = b.slice_axis(factors, -1, 0, 1);
  const Value imaginary = conjugate_pairs(b, b.slice_axis(factors, -1, 1, 1));
  return b.sub(b.mul(z, real), b.mul(b.reverse(z, {-1}), imaginary));
}

/// Crops `axis` to `extent`, or pads it with zeros.
Value fit(Builder& b, Value x, int64_t axis, int64_t extent) {
  x = b.slice_axis(x, axis, 0, min(x.dim(axis), extent));
  std::vector<Dim> after(x.rank());
  after[normalize_axis(axis, x.rank())] = Dim(extent) - x.dim(axis);
  return b.pad(x, std::vector<Dim>(x.rank()), after);
}

Value transform_rows(Builder& b, Value z);

Value transform_directly(Builder& b, Value z, int64_t length) {
  // Row 2j holds what the real part of input j adds to each output, and row 2j + 1 the imaginary.
  const Value table = complex_table(b, 2 * length * length, [&](int64_t i) {
    const int64_t row = i / length;
    return root_of_unity((row / 2) * (i % length), length) * (row % 2 == 0 ? 1 : Complex(0, 1));
  });
  const Value product =
      b.matmul(b.reshape(z, {z.dim(0), 2 * length}), b.reshape(table, {2 * length, 2 * length}));
  return b.reshape(product, z.shape());
}

/// Cooley and Tukey: transforms of length `first`, a rotation, and transforms of length `second`.
Value transform_by_factors(Builder& b, Value z, int64_t first, int64_t second) {
  const Dim& rows = z.dim(0);
  const auto transposed = [&](Value x, int64_t height, int64_t width) {
    return b.reshape(b.transpose(b.reshape(x, {rows, height, width, 2}), {0, 2, 1, 3}),
                     {rows * width, height, 2});
  };
  const Value twiddles = complex_table(b, first * second, [&](int64_t i) {
    return root_of_unity((i / first) * (i % first), first * second);
  });
  const Value partial = b.reshape(transform_rows(b, transposed(z, first, second)), z.shape());
  const Value whole =
      transform_rows(b, transposed(multiply_pairs(b, partial, twiddles), second, first));
  return b.reshape(transposed(whole, first, second), z.shape());
}

/// Bluestein: with jk = (j^2 + k^2 - (k - j)^2) / 2 the transform becomes a convolution, which
/// transforms of a power of two compute.
Value transform_by_convolution(Builder& b, Value z, int64_t length) {
  const auto padded = static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length));
  const auto chirp_at = [&](int64_t i) { return root_of_unity(i * i, 2 * length); };
  const Value chirp = complex_table(b, length, chirp_at);
  const Value kernel = complex_table(b, padded, [&](int64_t i) {
    return std::conj(chirp_at(std::min(i, padded - i))) / static_cast<double>(padded);
  });
  const Value spectrum =
      multiply_pairs(b, transform_rows(b, fit(b, multiply_pairs(b, z, chirp), 1, padded)),
                     transform_rows(b, b.expand_dims(kernel, 0)));
  const Value convolved = conjugate_pairs(b, transform_rows(b, conjugate_pairs(b, spectrum)));
  return multiply_pairs(b, fit(b, convolved, 1, length), chirp);
}

/// The forward transform of z[rows, length, 2].
Value transform_rows(Builder& b, Value z) {
  const int64_t length = z.dim(1).value();
  if (suits_two_products(z.dim(0), length)) {
    return transform_by_two_products(b, z);
  }
  int64_t factor = 1;
  for (int64_t candidate = 2; candidate * candidate <= length; ++candidate) {
    factor = length % candidate == 0 ? candidate : factor;
  }
  if (length <= (factor == 1 ? kLongestDirectPrime : kLongestDirect)) {
    return transform_directly(b, z, length);
  }
  return factor == 1 ? transform_by_convolution(b, z, length)
                     : transform_by_factors(b, z, factor, length / factor);
}

/// `axis` counts back from the last complex axis, which is 0.
Value transform_axis(Builder& b, Value z, int axis, bool inverse) {
  const Value moved = b.move_axis(z, -2 - axis, -2);
  const Dim rows = product(std::span(moved.shape()).first(moved.rank() - 2));
  const int64_t length = moved.dim(-2).value();
  if (length > kLongest) {
    fail("a Fourier transform of length {} exceeds the limit of {}", length, kLongest);
  }
  if (length <= 1) {
    return z;
  }
  Value result = b.reshape(moved, {rows, length, 2});
  if (inverse) {
    result = conjugate_pairs(b, transform_rows(b, conjugate_pairs(b, result)));
    result = b.mul(result, 1 / static_cast<double>(length));
  } else {
    result = transform_rows(b, result);
  }
  return b.move_axis(b.reshape(result, moved.shape()), -2, -2 - axis);
}

void require_operand(Value x, DType dtype, size_t axes) {
  if (x.dtype() != dtype || axes == 0 || x.shape().size() < axes) {
    fail("a Fourier transform over {} axes needs a {} tensor of at least that rank, but got {}",
         axes, name_of(dtype), x.type().to_string());
  }
}

/// The extent that the last complex axis has in a real transform of this length.
int64_t distinct_frequencies(int64_t length) {
  return length == 0 ? 0 : (length / 2) + 1;
}

/// The distinct frequencies of a real `x` along its last axis.
Value transform_real(Builder& b, Value x, int64_t length) {
  x = fit(b, x, -1, length);
  const Dim rows = product(std::span(x.shape()).first(x.rank() - 1));
  if (suits_two_products(rows, length)) {
    Shape shape = x.shape();
    shape.back() = distinct_frequencies(length);
    shape.emplace_back(2);
    return b.reshape(transform_by_two_products(b, b.reshape(x, {rows, length, 1})), shape);
  }
  if (length % 2 != 0 || length <= kLongestDirect || length > kLongest) {
    const Value z = fit(b, b.expand_dims(x, -1), -1, 2);
    return fit(b, transform_axis(b, z, 0, false), -2, distinct_frequencies(length));
  }
  // Even and odd samples go through one transform of half the length, as its real and imaginary
  // parts. Frequencies k and half - k of that together give frequency k of the whole.
  const int64_t half = length / 2;
  Shape shape = x.shape();
  shape.back() = half;
  shape.emplace_back(2);
  Value z = transform_axis(b, b.reshape(x, shape), 0, false);
  z = b.concat({z, b.slice_axis(z, -2, 0, 1)}, -2);
  const auto weighted = [&](Value part, double sign) {
    return multiply_pairs(b, part, complex_table(b, half + 1, [&](int64_t k) {
                            return 0.5 + (Complex(0, sign / 2) * root_of_unity(k, length));
                          }));
  };
  const Value direct = weighted(z, -1);
  return b.add(direct, weighted(conjugate_pairs(b, b.reverse(z, {-2})), 1));
}

}  // namespace

Value fft(Builder& b, Value z, int axes, bool inverse) {
  require_operand(z, DType::Complex64, axes);
  z = b.bitcast(z, DType::Float32);
  for (int axis = 0; axis < axes; ++axis) {
    z = transform_axis(b, z, axis, inverse);
  }
  return b.bitcast(z, DType::Complex64);
}

Value real_fft(Builder& b, Value x, const std::vector<int64_t>& lengths) {
  require_operand(x, DType::Float32, lengths.size());
  Value z = transform_real(b, x, lengths.back());
  for (int axis = 1; axis < lengths.size(); ++axis) {
    z = transform_axis(b, fit(b, z, -2 - axis, lengths.rbegin()[axis]), axis, false);
  }
  return b.bitcast(z, DType::Complex64);
}

Value inverse_real_fft(Builder& b, Value z, const std::vector<int64_t>& lengths) {
  require_operand(z, DType::Complex64, lengths.size());
  const int64_t distinct = distinct_frequencies(lengths.back());
  z = fit(b, b.bitcast(z, DType::Float32), -2, distinct);
  for (int axis = 1; axis < lengths.size(); ++axis) {
    z = transform_axis(b, fit(b, z, -2 - axis, lengths.rbegin()[axis]), axis, true);
  }
  Shape shape(z.shape().begin(), z.shape().end() - 2);
  if (const Dim rows = product(shape); suits_two_products(rows, lengths.back())) {
    shape.emplace_back(lengths.back());
    return b.reshape(invert_by_two_products(b, b.reshape(z, {rows, distinct, 2}), lengths.back()),
                     shape);
  }
  // The imaginary parts of frequency zero and of half the length take no part, whatever they hold.
  const Value doubled = b.mul(iota_column(b, DType::Int64, distinct, 1), 2);
  const Value turns = b.binary(BinaryKind::Rem, doubled,
                               b.integer(DType::Int64, std::max<int64_t>(lengths.back(), 1)));
  const Value is_real_part = b.logical_not(b.cast(b.iota(DType::Int64, 2), DType::Bool));
  z = b.select(b.logical_or(is_real_part, b.cast(turns, DType::Bool)), z, b.scalar_like(z, 0));
  // The frequencies that were left out mirror those that were kept.
  const int64_t missing = lengths.back() - distinct;
  const Value mirrored = conjugate_pairs(b, b.slice_axis(z, -2, missing, missing, -1));
  z = transform_axis(b, b.concat({z, mirrored}, -2), 0, true);
  return b.squeeze(b.slice_axis(z, -1, 0, 1), {-1});
}

}  // namespace kiln

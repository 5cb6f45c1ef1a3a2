#include "compose/ops/fft_by_products.h"

#include <array>

#include "compose/ops/fft_tables.h"

namespace kiln {
namespace {

/// Zero if there is none.
int64_t second_factor(int64_t length) {
  for (int64_t factor = length > 1024 ? 32 : 16; factor >= 8; --factor) {
    if (length % factor == 0) {
      return factor;
    }
  }
  return 0;
}

/// Sample j lies at [j / second, j % second], and frequency k = k1 + first * k2 at [k1, k2]. A real
/// signal has one part, and needs only the first half of the k1.
struct Split {
  Split(int64_t length, int64_t parts)
      : length(length),
        parts(parts),
        second(second_factor(length)),
        first(length / second),
        kept(parts == 1 ? (first / 2) + 1 : first),
        depth(2 * second * parts) {}

  /// Of a real signal, a frequency past the middle is the conjugate of its mirror image.
  bool is_mirrored(int64_t k) const { return parts == 1 && 2 * k > length; }

  /// Where each frequency that is not mirrored lies, or else its mirror image.
  std::vector<int64_t> places() const {
    std::vector<int64_t> all;
    for (int64_t k = 0; k < length && !is_mirrored(k); ++k) {
      const int64_t source = k % first < kept ? k : length - k;
      all.push_back((source % first * second) + (source / first));
    }
    return all;
  }

  /// [(k1, real or imaginary), j / second]
  Value inner(Builder& b) const {
    const Value roots = complex_table(b, kept * first, [&](int64_t i) {
      return root_of_unity((i / first) * (i % first), first);
    });
    return b.reshape(b.transpose(b.reshape(roots, {kept, first, 2}), {0, 2, 1}), {2 * kept, first});
  }

  /// [k1, (real or imaginary, j % second, part), (k2, real or imaginary)], which is mirrored back.
  Value outer(Builder& b) const {
    const Value roots = complex_table(b, kept * depth * second, [&](int64_t i) {
      constexpr std::array kQuarters{Complex(1), Complex(0, 1), Complex(-1)};
      const int64_t k = (i / second / depth) + (first * (i % second));
      const int64_t term = i / second % depth;
      const Complex root = root_of_unity(term / parts % second * k, length) *
                           kQuarters[(term / (second * parts)) + (term % parts)];
      return is_mirrored(k) ? std::conj(root) : root;
    });
    return b.reshape(roots, {kept, depth, 2 * second});
  }

  int64_t length;
  int64_t parts;
  int64_t second;
  int64_t first;
  int64_t kept;
  int64_t depth;
};

/// The columns at `places` of z[rows, columns, 2].
Value pick(Builder& b, Value z, const std::vector<int64_t>& places) {
  const Value order = b.constant(Array::from_integers(DType::Int32, {std::ssize(places)}, places));
  return b.bitcast(b.gather(b.bitcast(z, DType::Complex64), order, 1), DType::Float32);
}

}  // namespace

bool suits_two_products(const Dim& rows, int64_t length) {
  return rows.bounds().upper >= 8 && length >= 64 && length <= 2048 && second_factor(length) > 0;
}

Value transform_by_two_products(Builder& b, Value x) {
  const Dim& rows = x.dim(0);
  const Split split(x.dim(1).value(), x.dim(2).value());
  const Value partial =
      b.matmul(split.inner(b), b.reshape(x, {rows, split.first, split.second * split.parts}));
  const Value whole = b.matmul(
      b.move_axis(b.reshape(partial, {rows, split.kept, split.depth}), 1, 0), split.outer(b));
  return pick(b, b.reshape(b.move_axis(whole, 0, 1), {rows, split.kept * split.second, 2}),
              split.places());
}

// The same steps backwards, each transposed.
Value invert_by_two_products(Builder& b, Value z, int64_t length) {
  const Dim& rows = z.dim(0);
  const Split split(length, 1);
  const std::vector<int64_t> places = split.places();
  std::vector<int64_t> sources(split.kept * split.second);
  // A frequency stands for its mirror image too. One that is its own has no imaginary part.
  Array weights(DType::Float32, {2 * std::ssize(sources)});
  for (int64_t k = 0; k < std::ssize(places); ++k) {
    const bool is_real = 2 * k % length == 0;
    sources[places[k]] = k;
    weights.set_double(2 * places[k], (is_real ? 1.0 : 2.0) / static_cast<double>(length));
    weights.set_double((2 * places[k]) + 1, is_real ? 0 : 2.0 / static_cast<double>(length));
  }
  const Value factors = b.constant(weights);
  const Value spread = b.reshape(pick(b, z, sources), {rows, weights.size()});
  const Value weighted =
      b.select(b.cast(factors, DType::Bool), b.mul(spread, factors), b.scalar_like(z, 0));
  const Value partial =
      b.matmul(b.move_axis(b.reshape(weighted, {rows, split.kept, split.depth}), 1, 0),
               split.outer(b), false, true);
  const Value by_rows = b.reshape(b.move_axis(partial, 0, 1), {rows, 2 * split.kept, split.second});
  return b.reshape(b.matmul(split.inner(b), by_rows, true), {rows, length});
}

}  // namespace kiln

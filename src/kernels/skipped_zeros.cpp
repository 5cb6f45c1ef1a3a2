#include "kernels/skipped_zeros.h"

namespace kiln::kernels {
namespace {

/// Whether any of the tile's rows holds NaN or an infinity.
Expr has_bad_value(Frame& frame, Tensor left, int depth_axes, const TileProduct& product) {
  loops::Builder& b = frame.b;
  const loops::Type bits{DType::UInt32, product.multiply.lanes};
  const loops::Variable largest = b.variable(b.make(bits, 0));
  left.base = product.a;
  frame.for_each_run(left, depth_axes, [&](Expr run, Expr) {
    frame.for_each_whole_vector(left.shape.back(), bits.lanes, [&](Expr i, Expr count) {
      for (const Expr row : product.rows) {
        const Expr x = b.load(bits, offset(offset(run, i * sizeof(float)), row), count);
        const Expr magnitude = x << 1;
        largest.set(maximum(magnitude, largest.get()));
      }
    });
  });
  return fold_lanes(largest.get(), [](Expr x, Expr y) { return maximum(x, y); }) >= 0xFF000000;
}

}  // namespace

void add_skipped_products(Frame& frame, const Tensor& left, int depth_axes, Expr all_steps,
                          const TileProduct& product, std::vector<Exprs>& sums) {
  loops::Builder& b = frame.b;
  std::vector<loops::Variable> totals(sums.size());
  for (loops::Variable& total : totals) {
    total = b.variable(b.make({DType::Float32}, 0));
  }
  b.when(has_bad_value(frame, left, depth_axes, product), [&] {
    b.loop(product.depth[0].steps, all_steps, 1, [&](Expr step) {
      const Expr column = offset(product.a, load_index(product.places, step));
      for (size_t row = 0; row < sums.size(); ++row) {
        const Expr x = b.load({DType::Float32}, offset(column, product.rows[row]));
        totals[row].set(multiply_add(x, 0, totals[row].get()));
      }
    });
  });
  for (size_t row = 0; row < sums.size(); ++row) {
    for (Expr& sum : sums[row]) {
      sum = sum + totals[row].get();
    }
  }
}

}  // namespace kiln::kernels

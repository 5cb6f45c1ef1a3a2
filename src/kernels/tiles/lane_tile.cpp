//     for each group of steps, as many as a register holds of a row
//       load the group from each row
//       for each step, and each two registers of its weights
//         load the next two, if there is room
//         for each row: multiply by the step's lane
//
// Every sum is pinned, since LLVM's own order would spill.

#include "kernels/tiles/lane_tile.h"

#include <algorithm>

#include "support/integers.h"

namespace kiln::kernels {
namespace {

/// The first or the second halves of two registers, as one.
Expr halves(Expr first, Expr second, int half) {
  const Expr zipped = zip(bitcast(first, DType::Int64), bitcast(second, DType::Int64));
  return bitcast(part(zipped, 2 * half, 2), first.dtype());
}

class LaneTile {
 public:
  LaneTile(Frame& frame, const TileProduct& product)
      : frame_(frame),
        b_(frame.b),
        product_(product),
        multiply_(product.multiply),
        inner_(product.depth.back()),
        vectors_(std::ssize(product.readable)),
        is_on_blocks_(multiply_.rows() > 1),
        sums_(ceil_div(std::ssize(product.rows), multiply_.rows())) {}

  std::vector<Exprs> multiply() {
    start_sums();
    Exprs outer_extents;
    for (size_t axis = 0; axis + 1 < product_.depth.size(); ++axis) {
      outer_extents.push_back(product_.depth[axis].steps);
    }
    const bool is_dense = !product_.places && inner_.a_stride.constant() == multiply_.left_bytes();
    const int group = is_dense ? frame_.target.vector_bytes / multiply_.left_bytes() : 1;
    frame_.for_each_index(outer_extents, [&](const Exprs& outer) {
      Expr done = quotient(inner_.steps, group) * group;
      b_.loop(0, done, group, [&](Expr step) { multiply_group(joined(outer, {step}), group); });
      if (!done.constant() && group > 1) {
        b_.loop(done, inner_.steps, 1,
                [&](Expr step) { multiply_group(joined(outer, {step}), 1); });
      }
      for (int count = group / 2; count > 0; count /= 2) {
        if ((inner_.steps - done).constant() >= count) {
          multiply_group(joined(outer, {done}), count);
          done = done + count;
        }
      }
    });
    return sums_by_row();
  }

 private:
  /// Neighbouring vectors of one step, which are loaded together.
  struct Batch {
    int step;
    int64_t first;
    int64_t count;
  };

  void start_sums() {
    for (int64_t vector = 0; vector < vectors_; ++vector) {
      const bool has_start = vector < std::ssize(product_.starts) && product_.starts[vector];
      const Expr start =
          has_start ? product_.starts[vector] : b_.make({multiply_.types.sums, multiply_.lanes}, 0);
      for (int half = 0; half < multiply_.rows(); ++half) {
        const Expr value = is_on_blocks_ ? halves(start, start, half) : start;
        for (auto& row : sums_) {
          row.push_back(b_.variable(value));
        }
      }
    }
  }

  std::vector<Exprs> sums_by_row() const {
    std::vector<Exprs> rows(product_.rows.size());
    for (int row = 0; row < std::ssize(rows); ++row) {
      for (int64_t vector = 0; vector < vectors_; ++vector) {
        const auto& sums = sums_[row / multiply_.rows()];
        const Expr first = sums[vector * multiply_.rows()].get();
        rows[row].push_back(is_on_blocks_ ? halves(first, sums[(2 * vector) + 1].get(), row % 2)
                                          : first);
      }
    }
    return rows;
  }

  /// By step, the left operand for each row of `sums_`.
  std::vector<Exprs> load_rows(Expr a, int steps) const {
    const DType whole_step = multiply_.depth == 1 ? multiply_.types.left : multiply_.types.sums;
    const loops::Type type{is_on_blocks_ ? DType::Int64 : whole_step, steps};
    const auto load = [&](size_t row) { return b_.load(type, offset(a, product_.rows[row])); };
    std::vector<Exprs> operands(steps);
    for (size_t row = 0; row < product_.rows.size(); row += multiply_.rows()) {
      const Expr first = load(row);
      if (!is_on_blocks_) {
        const Expr held = pin(first);
        for (int step = 0; step < steps; ++step) {
          operands[step].push_back(splat(extract(held, step), multiply_.lanes));
        }
        continue;
      }
      const Expr second = row + 1 < product_.rows.size() ? load(row + 1) : first;
      for (int step = 0; step < steps; ++step) {
        operands[step].push_back(
            pin(steps == 1 ? insert(splat(first, 2), 1, second) : halves(first, second, step)));
      }
    }
    return operands;
  }

  /// The right operand for each sum of a row that the batch reaches.
  Exprs load_weights(Expr b, const Batch& batch) const {
    const DType dtype = storage_type(multiply_.types.right);
    const int size = multiply_.lanes * multiply_.depth;
    const int vector_bytes = size * product_.b_encoding.bits(dtype) / 8;
    const int64_t end = batch.first + batch.count;
    Exprs operands;
    for (int64_t vector = batch.first; vector < end;) {
      // An instruction that widens reads either half of a register.
      const bool takes_two =
          multiply_.widens() && vector + 1 < end && !product_.readable[vector + 1];
      const int count = takes_two ? 2 : 1;
      const Expr place = offset(b, (inner_.b_stride * batch.step) + (vector * vector_bytes));
      const Expr loaded = load_decoded({dtype, count * size}, product_.b_encoding, place,
                                       product_.readable[vector]);
      const int lanes = size / multiply_.rows();
      for (int first = 0; first < loaded.lanes(); first += lanes) {
        operands.push_back(part(loaded, first, lanes));
      }
      vector += count;
    }
    return operands;
  }

  void multiply_group(const Exprs& index, int steps) const {
    const auto [a, b] = product_.begin_steps(index, steps);
    const int64_t batch_vectors = 2 * frame_.target.vector_bytes / multiply_.right_bytes();
    std::vector<Batch> batches;
    for (int step = 0; step < steps; ++step) {
      for (int64_t first = 0; first < vectors_; first += batch_vectors) {
        batches.push_back({step, first, std::min(batch_vectors, vectors_ - first)});
      }
    }
    const int64_t taken = round_up(std::ssize(product_.rows), multiply_.rows()) * (vectors_ + 1);
    const size_t ahead = taken + 4 <= frame_.target.vector_registers ? 1 : 0;
    std::vector<Exprs> weights;
    if (ahead > 0) {
      weights.push_back(load_weights(b, batches[0]));
    }
    const std::vector<Exprs> rows = load_rows(a, steps);
    for (size_t i = 0; i < batches.size(); ++i) {
      if (i + ahead < batches.size()) {
        weights.push_back(load_weights(b, batches[i + ahead]));
      }
      for (size_t row = 0; row < sums_.size(); ++row) {
        for (size_t column = 0; column < weights[i].size(); ++column) {
          const loops::Variable& sum = sums_[row][(batches[i].first * multiply_.rows()) + column];
          sum.set(pin(
              multiply_once(multiply_, sum.get(), rows[batches[i].step][row], weights[i][column])));
        }
      }
    }
  }

  Frame& frame_;
  loops::Builder& b_;
  const TileProduct& product_;
  const Multiply& multiply_;
  const TileProduct::Depth& inner_;
  int64_t vectors_;
  bool is_on_blocks_;
  /// By row and vector. On blocks, by pair of rows and pair of columns.
  std::vector<std::vector<loops::Variable>> sums_;
};

}  // namespace

std::vector<Exprs> multiply_by_lanes(Frame& frame, const TileProduct& product) {
  return LaneTile(frame, product).multiply();
}

}  // namespace kiln::kernels

// Attention with a running softmax:
//
//     for each batch index and block of queries   (a task)
//       for each chunk of keys
//         leave out its last keys if they are masked for every query
//         scores = queries * keys
//         for each query: make its scores shares of the total so far, and shrink its sums to match
//         sums += scores * values
//
// The sums are a weighted mean throughout, so they cannot overflow where the plain softmax would
// not.

#include <algorithm>
#include <limits>

#include "kernels/formula.h"
#include "kernels/generators.h"
#include "kernels/masked_keys.h"
#include "kernels/tiles/multiply_tile.h"
#include "loops/math.h"
#include "support/integers.h"

namespace kiln::kernels {
namespace {

constexpr int64_t kChunk = 384;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kLowest = std::numeric_limits<float>::lowest();

/// What is kept for each query. Totals are those of powers, relative to a peak.
enum Field : uint8_t { kPeak, kTotal, kNewPeak, kChunkTotal, kFields };

class Attention {
 public:
  Attention(Frame& frame, const plan::Kernel& kernel)
      : frame_(frame),
        b_(frame.b),
        shape_(kernel.outputs[0].shape),
        tiling_(kernel.tiling),
        lanes_(tiling_.multiply.lanes),
        height_(tiling_.block * tiling_.rows),
        may_skip_(may_skip_keys(kernel, lanes_)),
        queries_(frame.bind(kernel.inputs[0])),
        keys_(frame.bind(kernel.inputs[1])),
        values_(frame.bind(kernel.inputs[2])),
        prologue_(frame, kernel.prologue),
        sink_(frame, kernel),
        block_(make_rows(kernel.inputs[0].shape.back().value())),
        scores_(make_rows(kChunk + panel_width())),
        sums_(make_rows(shape_.back().value())),
        running_(make_rows(kFields)) {}

  void generate() {
    Shape tasks(shape_.begin(), shape_.end() - 1);
    const Expr rows = frame_.dim(tasks.back());
    tasks.back() = ceil_div(tasks.back(), height_);
    frame_.for_each_task(tasks, [&](const Exprs& task) {
      batch_.assign(task.begin(), task.end() - 1);
      first_row_ = task.back() * height_;
      count_ = minimum(rows - first_row_, height_);
      b_.loop(count_, [&](Expr row) { begin_row(row); });
      const Expr keys = keys_.shape.back();
      b_.loop(0, keys, kChunk, [&](Expr first) {
        const Expr width = count_used(first, minimum(keys - first, kChunk));
        score(first, width);
        // A loop for each stage lets neighbouring rows hide each other's latencies.
        b_.loop(count_, [&](Expr row) { find_peak(row, first, width); });
        b_.loop(count_, [&](Expr row) { raise(row, width); });
        b_.loop(count_, [&](Expr row) { weigh(row, first, width); });
        add_values(first, width);
      });
      b_.loop(count_, [&](Expr row) { finish_row(row); });
    });
  }

 private:
  int64_t panel_width() const { return int64_t{tiling_.vectors} * lanes_; }

  /// Scratch memory with a row for each query of a block.
  Tensor make_rows(int64_t columns) const {
    const int64_t stride = odd_lines(columns * sizeof(float));
    return {frame_.scratch(height_ * stride),
            DType::Float32,
            {},
            {b_.index(stride), b_.index(sizeof(float))}};
  }

  /// For rows in scratch memory, which have room for whole vectors.
  void scale_row(const Tensor& rows, Expr row, Expr width, Expr factor) const {
    b_.loop(0, width, lanes_, [&](Expr i) {
      rows.store({row, i}, rows.load({row, i}, {lanes_}) * factor, {lanes_});
    });
  }

  void begin_row(Expr row) const {
    frame_.for_each_vector(
        b_.index(0), queries_.shape.back(), lanes_, [&](Expr i, const Lanes& lanes) {
          block_.store({row, i}, queries_.load(joined(batch_, {first_row_ + row, i}), lanes),
                       lanes);
        });
    const Expr zero = b_.make({DType::Float32}, 0);
    b_.loop(0, values_.shape.back(), lanes_,
            [&](Expr i) { sums_.store({row, i}, zero, {lanes_}); });
    set(row, kPeak, b_.make({DType::Float32}, kLowest));
  }

  Expr get(Expr row, Field field) const { return running_.load({row, b_.index(field)}); }
  void set(Expr row, Field field, Expr value) const {
    running_.store({row, b_.index(field)}, value);
  }

  /// Multiplies the block's rows of `left` by `width` columns of a matrix that starts at `right`.
  /// The last tile runs on into rows that are never read.
  void multiply(const Tensor& left, const Tensor& right, Expr depth, Expr width,
                FunctionRef<void(const Exprs& index, Expr sums)> take) const {
    TileProduct product{.multiply = tiling_.multiply,
                        .depth = {{depth, left.strides.back(), right.strides.end()[-2]}},
                        .b = right.base};
    for (int64_t i = 0; i < width.constant().value_or(panel_width()); i += lanes_) {
      const Expr active = width - i;
      product.readable.push_back(active.constant() >= lanes_ ? Expr{} : active);
    }
    for (int row = 0; row < tiling_.rows; ++row) {
      product.rows.push_back(left.strides[0] * row);
    }
    b_.loop(0, count_, tiling_.rows, [&](Expr first) {
      product.a = left.from({first}).base;
      const std::vector<Exprs> sums = multiply_tile(frame_, product);
      for (int row = 0; row < tiling_.rows; ++row) {
        for (int64_t vector = 0; vector < std::ssize(sums[row]); ++vector) {
          take({first + row, b_.index(vector * lanes_)}, sums[row][vector]);
        }
      }
    });
  }

  /// Gives the start and the width of each panel.
  void for_each_panel(Expr columns, FunctionRef<void(Expr, Expr)> body) const {
    const Expr whole = quotient(columns, panel_width()) * panel_width();
    b_.loop(0, whole, panel_width(), [&](Expr column) { body(column, b_.index(panel_width())); });
    b_.when(whole < columns, [&] { body(whole, columns - whole); });
  }

  Expr count_used(Expr first, Expr width) const {
    if (!may_skip_) {
      return width;
    }
    const Expr zero = b_.index(0);
    const Tensor peaks = running_.from({zero, b_.index(kPeak)});
    return count_used_keys(frame_, {.rows = count_,
                                    .width = width,
                                    .queries = block_,
                                    .keys = keys_.matrix_from(joined(batch_, {zero, first})),
                                    .values = values_.matrix_from(joined(batch_, {first, zero})),
                                    .depth = queries_.shape.back(),
                                    .prologue = prologue_.from(joined(batch_, {first_row_, first})),
                                    .batch_axes = batch_.size(),
                                    .peaks = peaks,
                                    .notes = running_.from({zero, b_.index(kNewPeak)})});
  }

  void score(Expr first, Expr width) const {
    const Expr zero = b_.index(0);
    for_each_panel(width, [&](Expr column, Expr columns) {
      const Tensor to = scores_.from({zero, column});
      multiply(block_, keys_.from(joined(batch_, {zero, first + column})), queries_.shape.back(),
               columns, [&](const Exprs& index, Expr sums) { to.store(index, sums, {lanes_}); });
    });
  }

  /// Applies the prologue too. A NaN need not be the peak, since it reaches the total.
  void find_peak(Expr row, Expr first, Expr width) const {
    const Formula prologue = prologue_.from(joined(batch_, {first_row_ + row, first}));
    const Exprs origin(batch_.size() + 1, b_.index(0));
    const int lanes = std::min(prologue.best_lanes(), lanes_);
    const loops::Variable peaks = b_.variable(splat(get(row, kPeak), lanes));
    const auto take = [&](Expr i, Expr active) {
      Expr score =
          prologue.evaluate(joined(origin, {i}), {lanes, active}, scores_.load({row, i}, {lanes}));
      if (active) {
        const Expr exists = b_.lane_index({DType::Int32, lanes}) < convert(active, DType::Int32);
        score = select(exists, score, -kInfinity);
      }
      scores_.store({row, i}, score, {lanes});
      peaks.set(maximum(score, peaks.get()));
    };
    const Expr whole = quotient(width, lanes) * lanes;
    b_.loop(0, whole, lanes, [&](Expr i) { take(i, {}); });
    b_.when(lanes > 1 ? whole < width : b_.boolean(false), [&] { take(whole, width - whole); });
    if (lanes < lanes_) {
      scores_.store({row, width}, b_.make({DType::Float32}, -kInfinity), {lanes_});
    }
    set(row, kNewPeak, fold_lanes(peaks.get(), [](Expr x, Expr y) { return maximum(x, y); }));
  }

  void raise(Expr row, Expr width) const {
    const Expr peak = get(row, kNewPeak);
    const loops::Variable totals = b_.variable(b_.make({DType::Float32, lanes_}, 0));
    b_.loop(0, width, lanes_, [&](Expr i) {
      const Expr power = decay(scores_.load({row, i}, {lanes_}) - peak);
      scores_.store({row, i}, power, {lanes_});
      totals.set(totals.get() + power);
    });
    set(row, kChunkTotal, fold_lanes(totals.get(), [](Expr x, Expr y) { return x + y; }));
  }

  void weigh(Expr row, Expr first, Expr width) const {
    const Expr peak = get(row, kNewPeak);
    const loops::Variable earlier = b_.variable(b_.make({DType::Float32}, 0));
    b_.when(first > 0, [&] {
      const Expr shrinkage = extract(decay(splat(get(row, kPeak) - peak, lanes_)), 0);
      earlier.set(get(row, kTotal) * shrinkage);
    });
    const Expr before = earlier.get();
    const Expr total = before + get(row, kChunkTotal);
    set(row, kPeak, peak);
    set(row, kTotal, total);
    // All keys so far may be masked out.
    const Expr is_empty = equal(total, 0);
    const Expr share = select(is_empty, 0, 1 / total);
    scale_row(scores_, row, width, share);
    b_.when(first > 0, [&] { scale_row(sums_, row, values_.shape.back(), before * share); });
  }

  void add_values(Expr first, Expr width) const {
    const Expr zero = b_.index(0);
    // As many keys at a time as leave their values in the first-level cache.
    const int64_t step =
        std::max<int64_t>(frame_.target.level1_bytes / 2 / sizeof(float) / panel_width(), 1);
    for_each_panel(values_.shape.back(), [&](Expr column, Expr columns) {
      const Tensor to = sums_.from({zero, column});
      b_.loop(0, width, step, [&](Expr key) {
        multiply(scores_.from({zero, key}), values_.from(joined(batch_, {first + key, column})),
                 minimum(width - key, step), columns, [&](const Exprs& index, Expr sums) {
                   to.store(index, to.load(index, {lanes_}) + sums, {lanes_});
                 });
      });
    });
  }

  void finish_row(Expr row) const {
    // One, unless every key was masked out. The softmax is NaN then.
    const Expr total = get(row, kTotal);
    const Expr factor = total / total;
    frame_.for_each_vector(b_.index(0), values_.shape.back(), sink_.best_lanes(),
                           [&](Expr i, const Lanes& lanes) {
                             sink_.store(joined(batch_, {first_row_ + row, i}), lanes,
                                         sums_.load({row, i}, {lanes.count}) * factor);
                           });
  }

  Frame& frame_;
  loops::Builder& b_;
  const Shape& shape_;
  const plan::Tiling& tiling_;
  int lanes_;
  /// The queries in a block.
  int64_t height_;
  bool may_skip_;
  Tensor queries_;
  Tensor keys_;
  Tensor values_;
  Formula prologue_;
  Sink sink_;
  Tensor block_;
  Tensor scores_;
  Tensor sums_;
  Tensor running_;

  // The task at hand.
  Exprs batch_;
  Expr first_row_;
  Expr count_;
};

}  // namespace

void generate_attention(Frame& frame, const plan::Kernel& kernel) {
  Attention(frame, kernel).generate();
}

}  // namespace kiln::kernels

// Reductions, and the kernels that reduce a row and then rewrite it.

#include <algorithm>

#include "kernels/arithmetic.h"
#include "kernels/formula.h"
#include "kernels/generators.h"
#include "loops/math.h"

namespace kiln::kernels {
namespace {

/// Several registers at once, so that each addition need not wait for the one before.
constexpr int kChains = 4;

/// A running total over the vectors of one or more rows.
class Total {
 public:
  Total(Frame& frame, Combiner combiner, DType dtype, int lanes)
      : frame_(frame),
        combiner_(combiner),
        identity_(identity_of(combiner, dtype)),
        lanes_(lanes),
        total_(frame.b.variable(make_constant(frame.b, identity_, lanes))) {}

  /// Takes in `value` at each vector of a row.
  void add_row(Expr length, FunctionRef<Expr(Expr, const Lanes&)> value) const {
    loops::Builder& b = frame_.b;
    const Expr whole_end = quotient(length, lanes_) * lanes_;
    b.loop(0, whole_end, lanes_,
           [&](Expr i) { total_.set(combine(combiner_, total_.get(), value(i, {lanes_}))); });
    b.when(lanes_ > 1 ? whole_end < length : b.boolean(false), [&] {
      const Expr rest = length - whole_end;
      const Expr exists = b.lane_index({DType::Int32, lanes_}) < convert(rest, DType::Int32);
      const Expr last =
          select(exists, value(whole_end, {lanes_, rest}), make_constant(b, identity_, lanes_));
      total_.set(combine(combiner_, total_.get(), last));
    });
  }

  Expr result() const {
    return fold_lanes(total_.get(), [&](Expr a, Expr b) { return combine(combiner_, a, b); });
  }

 private:
  Frame& frame_;
  Combiner combiner_;
  Array identity_;
  int lanes_;
  loops::Variable total_;
};

/// `lanes`, or fewer for a row that is known to be short, or more for one known to be long.
int lanes_for_row(int lanes, Expr length, bool may_widen) {
  const std::optional<int64_t> known = length.constant();
  while (known && lanes > 1 && lanes / 2 >= *known) {
    lanes /= 2;
  }
  return may_widen && lanes > 1 && known >= 2 * kChains * lanes ? kChains * lanes : lanes;
}

Expr reduce_row(Frame& frame, Combiner combiner, const Tensor& row, bool is_light,
                FunctionRef<Expr(Expr, const Lanes&)> value) {
  const Expr length = row.shape.back();
  const Total total(frame, combiner, row.dtype,
                    lanes_for_row(frame.lanes_of(row.dtype), length, is_light));
  total.add_row(length, value);
  return total.result();
}

Shape leading(const Shape& shape) {
  return {shape.begin(), shape.end() - 1};
}

}  // namespace

Expr find_extreme(Frame& frame, Combiner combiner, const Tensor& row) {
  loops::Builder& b = frame.b;
  const int lanes = frame.lanes_of(row.dtype);
  const Expr worst = make_constant(b, identity_of(combiner, row.dtype), lanes);
  const Expr lane = b.lane_index({DType::UInt32, lanes});
  // Each lane keeps its best value, and the number of the first vector that had it.
  const loops::Variable best = b.variable(worst);
  const loops::Variable where = b.variable(b.make(lane.type(), 0));
  frame.for_each_whole_vector(row.shape[0], lanes, [&](Expr i, Expr count) {
    Expr values = row.load({i}, {lanes, count});
    values = count ? select(lane < convert(count, DType::UInt32), values, worst) : values;
    const Expr is_better = combiner == Combiner::Max ? values > best.get() : values < best.get();
    best.set(select(is_better, values, best.get()));
    where.set(select(is_better, convert(quotient(i, lanes), DType::UInt32), where.get()));
  });
  const auto least = [](Expr x) {
    return fold_lanes(x, [](Expr a, Expr c) { return minimum(a, c); });
  };
  const Expr extreme = fold_lanes(best.get(), [&](Expr a, Expr c) {
    return combiner == Combiner::Max ? maximum(a, c) : minimum(a, c);
  });
  const Expr candidates = select(equal(best.get(), extreme), where.get(), UINT32_MAX);
  const Expr vector = least(candidates);
  const Expr within = least(select(equal(candidates, vector), lane, UINT32_MAX));
  return (convert(vector, DType::Int64) * lanes) + convert(within, DType::Int64);
}

void generate_reduce(Frame& frame, const plan::Kernel& kernel) {
  loops::Builder& b = frame.b;
  const Combiner combiner = kernel.anchor->as<op::Reduce>()->combiner;
  const DType dtype = kernel.anchor->types[0].dtype;
  const Formula source(frame, kernel.prologue);
  const Sink sink(frame, kernel);
  const Shape& kept = kernel.outputs[0].shape;
  Exprs reduced;
  for (const Dim& extent : std::span(kernel.inputs[0].shape).subspan(kept.size())) {
    reduced.push_back(frame.dim(extent));
  }
  const bool is_light = source.cost() <= kChains;

  if (kernel.tiling.along_reduced) {
    const int lanes = lanes_for_row(source.best_lanes(), reduced.back(), is_light);
    frame.for_each_task(kept, [&](const Exprs& index) {
      const Total total(frame, combiner, dtype, lanes);
      frame.for_each_index(std::span(reduced).first(reduced.size() - 1), [&](const Exprs& outer) {
        total.add_row(reduced.back(), [&](Expr i, const Lanes& vector) {
          return source.evaluate(joined(joined(index, outer), {i}), vector);
        });
      });
      sink.store(index, {}, total.result());
    });
    return;
  }

  // Each task sums a strip of columns down all the reduced axes.
  const bool has_vectors = sink.best_lanes() > 1 && source.cost() < kCallCost;
  const int lanes = has_vectors ? frame.lanes_of(dtype) * (is_light ? kChains : 1) : 1;
  const Expr columns = frame.dim(kept.back());
  const auto strip = [&](const Exprs& index, Lanes vector) {
    // Summing in blocks keeps the rounding error of a long column small.
    constexpr int64_t kBlock = 512;
    const Expr identity = make_constant(b, identity_of(combiner, dtype), vector.count);
    const loops::Variable total = b.variable(identity);
    const Lanes along_kept{vector.count, vector.active, -1 - static_cast<int>(reduced.size())};
    frame.for_each_index(std::span(reduced).first(reduced.size() - 1), [&](const Exprs& outer) {
      b.loop(0, reduced.back(), kBlock, [&](Expr first) {
        const loops::Variable part = b.variable(identity);
        b.loop(first, minimum(first + kBlock, reduced.back()), 1, [&](Expr i) {
          const Expr value = source.evaluate(joined(joined(index, outer), {i}), along_kept);
          part.set(combine(combiner, part.get(), value));
        });
        total.set(combine(combiner, total.get(), part.get()));
      });
    });
    sink.store(index, vector, total.get());
  };
  Shape tasks = leading(kept);
  tasks.push_back(ceil_div(kept.back(), lanes));
  frame.for_each_task(tasks, [&](Exprs index) {
    index.back() = index.back() * lanes;
    const Expr whole_end = quotient(columns, lanes) * lanes;
    b.branch(
        index.back() < whole_end, [&] { strip(index, {lanes}); },
        [&] {
          frame.for_each_vector(b.index(0), columns - whole_end, lanes,
                                [&](Expr, Lanes vector) { strip(index, vector); });
        });
  });
}

void generate_softmax(Frame& frame, const plan::Kernel& kernel) {
  const bool is_logarithm = kernel.anchor->as<op::Softmax>()->logarithm;
  const Tensor input = frame.bind(kernel.inputs[0]);
  const Tensor output = frame.bind(kernel.outputs[0]);
  frame.for_each_task(leading(kernel.outputs[0].shape), [&](const Exprs& row) {
    const auto at = [&](Expr column) { return joined(row, {column}); };
    const Expr peak =
        reduce_row(frame, Combiner::Max, input, true,
                   [&](Expr i, const Lanes& lanes) { return input.load(at(i), lanes); });
    const Expr sum =
        reduce_row(frame, Combiner::Sum, input, false, [&](Expr i, const Lanes& lanes) {
          const Expr shifted = input.load(at(i), lanes) - peak;
          const Expr power = exp(shifted);
          output.store(at(i), is_logarithm ? shifted : power, lanes);
          return power;
        });
    const Expr normalizer = is_logarithm ? log(sum) : 1 / sum;
    frame.for_each_vector(
        frame.b.index(0), input.shape.back(), frame.lanes_of(input.dtype),
        [&](Expr i, const Lanes& lanes) {
          const Expr value = output.load(at(i), lanes);
          output.store(at(i), is_logarithm ? value - normalizer : value * normalizer, lanes);
        });
  });
}

void generate_layer_norm(Frame& frame, const plan::Kernel& kernel) {
  const Tensor input = frame.bind(kernel.inputs[0]);
  const Sink sink(frame, kernel);
  frame.for_each_task(leading(kernel.outputs[0].shape), [&](const Exprs& row) {
    const auto load = [&](Expr i, const Lanes& lanes) {
      return input.load(joined(row, {i}), lanes);
    };
    const Expr count = convert(input.shape.back(), input.dtype);
    const Expr mean = reduce_row(frame, Combiner::Sum, input, true, load) / count;
    const Expr squares =
        reduce_row(frame, Combiner::Sum, input, true, [&](Expr i, const Lanes& lanes) {
          const Expr deviation = load(i, lanes) - mean;
          return deviation * deviation;
        });
    const Expr variance = (squares / count) + kernel.anchor->as<op::LayerNorm>()->epsilon;
    const Expr scale = 1 / apply(loops::Opcode::Sqrt, variance);
    frame.for_each_vector(frame.b.index(0), input.shape.back(), sink.best_lanes(),
                          [&](Expr i, const Lanes& lanes) {
                            sink.store(joined(row, {i}), lanes, (load(i, lanes) - mean) * scale);
                          });
  });
}

}  // namespace kiln::kernels

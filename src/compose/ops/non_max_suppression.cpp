#include "compose/ops/non_max_suppression.h"

#include <array>
#include <limits>

namespace kiln {
namespace {

Value float_scalar(Builder& b, Value value) {
  return b.cast(b.reshape(value, {}), DType::Float32);
}

Value score_threshold(Builder& b, const Suppression& options) {
  return options.score_threshold
             ? float_scalar(b, options.score_threshold)
             : b.scalar(DType::Float32, -std::numeric_limits<double>::infinity());
}

/// `overlaps_with` takes the Int64 indices [..., 1] of the boxes just selected, and gives their
/// overlaps [..., n] with all boxes.
SelectedBoxes select_greedily(Builder& b, Value scores, const Suppression& options,
                              FunctionRef<Value(Value)> overlaps_with) {
  Shape shape = scores.shape();
  shape.back() = options.limit;
  const Value no_indices = b.full(DType::Int32, shape, 0);
  const Value no_scores = b.full(DType::Float32, shape, 0);
  shape.back() = 1;
  const Value no_counts = b.full(DType::Int32, shape, 0);
  if (scores.type().size() == 0) {
    return {no_indices, no_scores, b.squeeze(no_counts, {-1})};
  }

  // A box that is selected or dropped has this score from then on.
  const Value gone = b.scalar(DType::Float32, -std::numeric_limits<double>::infinity());
  const Value lowest = score_threshold(b, options);
  const Value threshold = float_scalar(b, options.overlap_threshold);
  const Value zero = b.scalar(DType::Float32, 0);
  const Value sigma = options.sigma ? float_scalar(b, options.sigma) : zero;
  const Value is_soft = b.greater(sigma, zero);
  const bool may_be_soft = is_soft.constant() == nullptr || is_soft.constant()->integer_at(0) != 0;
  const Value decay = b.select(is_soft, b.div(b.scalar_like(sigma, -0.5), sigma), zero);
  const Value positions = b.iota(DType::Int64, scores.dim(-1));
  const Value slots = b.iota(DType::Int32, options.limit);
  const Value limit = b.from_dim(options.limit, DType::Int32);

  enum Carried : uint8_t { kRemaining, kCounts, kIndices, kScores };
  const auto goes_on = [&](const Values& state) {
    return b.logical_and(b.less(b.reduce_all(Combiner::Max, state[kCounts]), limit),
                         b.greater(b.reduce_all(Combiner::Max, state[kRemaining]), gone));
  };
  const auto select_one = [&](const Values& state) -> Values {
    Value remaining = state[kRemaining];
    const Value best = b.expand_dims(b.arg_reduce(Combiner::Max, remaining, -1), -1);
    const Value best_score = b.reduce(Combiner::Max, remaining, {-1}, true);
    const Value is_found = b.greater(best_score, gone);
    const Value is_slot = b.logical_and(is_found, b.equal(slots, state[kCounts]));
    const Value overlaps = overlaps_with(best);
    Value drops = options.drops_at_threshold ? b.greater_equal(overlaps, threshold)
                                             : b.greater(overlaps, threshold);
    drops = b.logical_or(drops, b.equal(positions, best));
    if (may_be_soft) {
      remaining =
          b.mul(remaining, b.unary(UnaryKind::Exp, b.mul(b.mul(decay, overlaps), overlaps)));
      drops = b.logical_or(drops, b.logical_not(b.greater(remaining, lowest)));
    }
    return {b.select(drops, gone, remaining), b.add(state[kCounts], b.cast(is_found, DType::Int32)),
            b.select(is_slot, b.cast(best, DType::Int32), state[kIndices]),
            b.select(is_slot, best_score, state[kScores])};
  };
  scores = b.cast(scores, DType::Float32);
  const Value candidates = b.select(b.greater(scores, lowest), scores, gone);
  const Values state =
      b.while_loop({candidates, no_counts, no_indices, no_scores}, goes_on, select_one);
  return {state[kIndices], state[kScores], b.squeeze(state[kCounts], {-1})};
}

/// An interval along one axis for each box.
struct Sides {
  Value lower;
  Value upper;
};

Sides sides_of(Builder& b, Value boxes, int axis) {
  const Value first = b.squeeze(b.slice_axis(boxes, -1, axis, 1), {-1});
  const Value second = b.squeeze(b.slice_axis(boxes, -1, axis + 2, 1), {-1});
  return {b.min(first, second), b.max(first, second)};
}

SelectedBoxes select_among_all(Builder& b, Value boxes, Value scores, const Suppression& options) {
  const Sides y = sides_of(b, boxes, 0);
  const Sides x = sides_of(b, boxes, 1);
  const Value areas = b.mul(b.sub(y.upper, y.lower), b.sub(x.upper, x.lower));

  // Where each list of boxes starts once they are all flattened.
  Shape shape = areas.shape();
  shape.back() = 1;
  const Value starts = b.mul(b.reshape(b.iota(DType::Int64, product(shape)), shape),
                             b.from_dim(scores.dim(-1), DType::Int64));
  return select_greedily(b, scores, options, [&](Value best) {
    const Value position = b.add(starts, best);
    const auto of_best = [&](Value all) {
      return b.gather(b.reshape(all, {all.type().size()}), position);
    };
    const auto shared = [&](const Sides& sides) {
      return b.max(
          b.sub(b.min(sides.upper, of_best(sides.upper)), b.max(sides.lower, of_best(sides.lower))),
          0);
    };
    const Value intersection = b.mul(shared(y), shared(x));
    const Value zero = b.scalar_like(areas, 0);
    return b.select(b.greater(intersection, zero),
                    b.div(intersection, b.sub(b.add(areas, of_best(areas)), intersection)), zero);
  });
}

/// Selects among as many of the best boxes as each of `counts` says, until that settles it, and at
/// last among all.
SelectedBoxes select_among_best(Builder& b, Value boxes, Value scores, const Suppression& options,
                                std::span<const int64_t> counts) {
  if (counts.empty() || provably_at_most(scores.dim(-1), 4 * counts[0])) {
    return select_among_all(b, boxes, scores, options);
  }
  const Dim few = min(scores.dim(-1), counts[0]);
  const int last = scores.rank() - 1;
  const Values best = b.top_k(scores, few);
  Value order = best[1];
  if (options.sigma) {
    // Scores may become equal, and the first box must then win.
    order = b.unary(UnaryKind::Neg, b.top_k(b.unary(UnaryKind::Neg, order), few)[0]);
  }
  Shape all = scores.shape();
  all.emplace_back(4);
  const SelectedBoxes found =
      select_among_all(b, b.gather(b.broadcast(boxes, all), order, last, last),
                       b.gather(scores, order, last, last), options);

  // No box that was left out has a higher score.
  const Value bound = b.reduce(Combiner::Min, best[0], {-1}, false);
  Value is_full = b.equal(found.count, b.from_dim(options.limit, DType::Int32));
  if (options.sigma) {
    const Value lowest = b.reduce(Combiner::Min, found.scores, {-1}, false);
    is_full = b.logical_and(is_full, b.greater(lowest, b.max(bound, 0)));
  }
  const Value has_rivals =
      b.logical_and(b.greater(bound, score_threshold(b, options)),
                    b.cast(b.from_dim(scores.dim(-1) - few, DType::Int64), DType::Bool));
  const Value is_settled =
      b.reduce_all(Combiner::Min, b.logical_or(is_full, b.logical_not(has_rivals)));
  const auto renumber = [&]() -> Values {
    const Value is_selected =
        b.less(b.iota(DType::Int32, options.limit), b.expand_dims(found.count, -1));
    const Value indices = b.gather(pad_last_axis(b, order, 1), found.indices, last, last);
    return {b.select(is_selected, indices, b.scalar_like(indices, 0)), found.scores, found.count};
  };
  const Values settled = b.if_else(is_settled, renumber, [&]() -> Values {
    const SelectedBoxes whole = select_among_best(b, boxes, scores, options, counts.subspan(1));
    return {whole.indices, whole.scores, whole.count};
  });
  return {settled[0], settled[1], settled[2]};
}

}  // namespace

SelectedBoxes non_max_suppression(Builder& b, Value boxes, Value scores,
                                  const Suppression& options) {
  if (scores.rank() < 1 || boxes.rank() != scores.rank() + 1) {
    fail("the boxes {} do not suit the scores {}", boxes.type().to_string(),
         scores.type().to_string());
  }
  Shape shape = scores.shape();
  for (int axis = 0; axis + 1 < scores.rank(); ++axis) {
    shape[axis] = boxes.dim(axis) == 1 ? 1 : shape[axis];
    // An open extent may turn out to be 1.
    if (!boxes.dim(axis).is_constant()) {
      Shape repeated = boxes.shape();
      repeated[axis] = shape[axis];
      boxes = b.broadcast(boxes, repeated);
    }
  }
  shape.emplace_back(4);
  boxes = b.cast(b.require_shape(boxes, shape, "the tensor of boxes"), DType::Float32);
  scores = b.cast(scores, DType::Float32);
  // Finding the best boxes takes as long as selecting a few among all.
  constexpr int64_t kLeastLimit = 16;
  const Bounds limit = options.limit.bounds();
  if (limit.upper < kLeastLimit || limit.upper >= INT32_MAX) {
    return select_among_all(b, boxes, scores, options);
  }
  const int64_t few = (2 * limit.upper) + 56;
  return select_among_best(b, boxes, scores, options, std::array{few, 8 * few});
}

SelectedBoxes suppress_by_overlaps(Builder& b, Value overlaps, Value scores,
                                   const Suppression& options) {
  const Dim count = scores.dim(0);
  scores = b.require_shape(scores, {count}, "the tensor of scores");
  overlaps = b.require_shape(overlaps, {count, count}, "the tensor of overlaps");
  return select_greedily(b, scores, options, [&](Value best) {
    return b.cast(b.gather(overlaps, b.reshape(best, {}), 1), DType::Float32);
  });
}

Value pad_last_axis(Builder& b, Value x, const Dim& extent, Value fill) {
  std::vector<Dim> after(x.rank());
  after.back() = max(extent - x.dim(-1), 0);
  return b.pad(x, std::vector<Dim>(x.rank()), after, fill);
}

}  // namespace kiln

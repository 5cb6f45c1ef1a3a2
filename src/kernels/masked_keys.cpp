#include "kernels/masked_keys.h"

#include <algorithm>
#include <limits>

#include "kernels/arithmetic.h"

namespace kiln::kernels {
namespace {

using Term = plan::Expression::Term;

/// The power of a score this far below the peak is zero in Float32.
constexpr double kVanishing = 110;
/// Covers the roundings of a product, and of its bound.
constexpr double kSlack = 1.01;

/// How a term follows the anchor.
enum class Trend : uint8_t { Independent, Rising, Unknown };

Trend trend_of(const Term& term, const std::vector<Term>& terms, const std::vector<Trend>& trends) {
  const auto of = [&](size_t operand) { return trends[term.operands[operand]]; };
  Trend worst = term.kind == Term::Kind::Anchor ? Trend::Rising : Trend::Independent;
  for (const int operand : term.operands) {
    worst = std::max(worst, trends[operand]);
  }
  if (worst != Trend::Rising || term.kind == Term::Kind::Anchor) {
    return worst;
  }
  const auto is_positive = [&](size_t operand) {
    const Term& factor = terms[term.operands[operand]];
    return factor.kind == Term::Kind::Scalar && factor.node->result().constant()->double_at(0) > 0;
  };
  const auto is = [&](BinaryKind kind) {
    return term.node->is<op::Binary>() && term.node->as<op::Binary>()->kind == kind;
  };
  const bool rises = term.node->is<op::Select>() || is(BinaryKind::Add) ||
                     (is(BinaryKind::Sub) && of(1) == Trend::Independent) ||
                     (is(BinaryKind::Mul) && (is_positive(0) || is_positive(1))) ||
                     (is(BinaryKind::Div) && is_positive(1));
  return rises ? Trend::Rising : Trend::Unknown;
}

/// A product is at most the sum of its query's sizes times the largest size in its key.
class KeySearch {
 public:
  KeySearch(Frame& frame, const KeyChunk& chunk)
      : frame_(frame),
        b_(frame.b),
        chunk_(chunk),
        type_{DType::Float32,
              std::min(chunk.prologue.best_lanes(), frame.lanes_of(DType::Float32))} {}

  Expr run() const {
    const loops::Variable end = b_.variable(chunk_.width);
    // Most attention has no key to leave out, which one score shows.
    const Expr corner = chunk_.prologue.evaluate(at(b_.index(0), chunk_.width - 1), {},
                                                 b_.make({DType::Float32}, 0));
    b_.when(corner < -kVanishing, [&] {
      note_rows();
      const auto last_vector = [&] {
        return quotient(maximum(end.get(), 1) - 1, type_.lanes) * type_.lanes;
      };
      b_.loop_while([&] { return (end.get() > 0) & adds_nothing(last_vector()); },
                    [&] { end.set(last_vector()); });
    });
    return end.get();
  }

 private:
  enum Note : uint8_t { kSize, kFloor };

  Exprs at(Expr row, Expr key) const {
    return joined(Exprs(chunk_.batch_axes, b_.index(0)), {row, key});
  }
  Lanes lanes_from(Expr key) const { return {type_.lanes, chunk_.width - key}; }
  Expr note(Expr row, Note which) const { return chunk_.notes.load({row, b_.index(which)}); }

  /// For each of a vector of keys. NaN if it holds one.
  Expr largest_sizes(Expr key) const {
    const loops::Variable largest = b_.variable(b_.make(type_, 0));
    b_.loop(chunk_.depth, [&](Expr i) {
      largest.set(
          combine(Combiner::Max, largest.get(), abs(chunk_.keys.load({i, key}, lanes_from(key)))));
    });
    return largest.get();
  }

  /// The scores for these products, and minus infinity for keys that do not exist.
  Expr scores(Expr row, Expr key, Expr products) const {
    const Lanes lanes = lanes_from(key);
    const Expr exists =
        b_.lane_index(type_.with(DType::Int32)) < convert(lanes.active, DType::Int32);
    return select(exists, chunk_.prologue.evaluate(at(row, key), lanes, products),
                  -std::numeric_limits<double>::infinity());
  }

  /// Notes each query's size, and a floor that its peak is sure to reach among the first keys.
  void note_rows() const {
    const Expr zero = b_.index(0);
    const Expr sizes = largest_sizes(zero);
    b_.loop(chunk_.rows, [&](Expr row) {
      const loops::Variable sums = b_.variable(b_.make(type_, 0));
      frame_.for_each_whole_vector(chunk_.depth, type_.lanes, [&](Expr i, Expr count) {
        sums.set(sums.get() + abs(b_.load(type_, chunk_.queries.from({row, i}).base, count)));
      });
      const Expr size = fold_lanes(sums.get(), [](Expr x, Expr y) { return x + y; }) * kSlack;
      const Expr least = maximum(scores(row, zero, -(sizes * size)), chunk_.peaks.load({row}));
      chunk_.notes.store({row, b_.index(kSize)}, size);
      chunk_.notes.store({row, b_.index(kFloor)},
                         fold_lanes(least, [](Expr x, Expr y) { return maximum(x, y); }));
    });
  }

  Expr adds_nothing(Expr key) const {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    const loops::Variable marks = b_.variable(b_.make(type_.with(DType::Int32), 0));
    const auto mark_unless = [&](Expr holds) { marks.set(select(holds, marks.get(), 1)); };
    const Expr sizes = largest_sizes(key);
    b_.loop(chunk_.rows, [&](Expr row) {
      mark_unless(scores(row, key, sizes * note(row, kSize)) - note(row, kFloor) < -kVanishing);
    });
    b_.loop(key, minimum(key + type_.lanes, chunk_.width), 1, [&](Expr each) {
      frame_.for_each_whole_vector(
          chunk_.values.shape.back(), type_.lanes, [&](Expr i, Expr count) {
            mark_unless(abs(b_.load(type_, chunk_.values.from({each, i}).base, count)) < kInfinity);
          });
    });
    return equal(fold_lanes(marks.get(), [](Expr x, Expr y) { return x | y; }), 0);
  }

  Frame& frame_;
  loops::Builder& b_;
  const KeyChunk& chunk_;
  loops::Type type_;
};

}  // namespace

bool may_skip_keys(const plan::Kernel& kernel, int lanes) {
  std::vector<Trend> trends;
  trends.reserve(kernel.prologue.terms.size());
  for (const Term& term : kernel.prologue.terms) {
    trends.push_back(trend_of(term, kernel.prologue.terms, trends));
  }
  return trends.back() == Trend::Rising && !kernel.prologue.loads.empty() &&
         kernel.inputs[1].shape.back().bounds().upper > 2 * lanes;
}

Expr count_used_keys(Frame& frame, const KeyChunk& chunk) {
  return KeySearch(frame, chunk).run();
}

}  // namespace kiln::kernels

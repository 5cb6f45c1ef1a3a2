// The polynomials are minimax fits for relative error. Each states its function and interval.

#include <numbers>

#include "loops/math.h"

namespace kiln::loops {
namespace {

constexpr double kPi = std::numbers::pi;

/// x = quarters * pi / 2 + r, with the sine and the cosine of r.
struct Turned {
  Expr quarters;
  Expr sine;
  Expr cosine;

  /// The sine of x and of this many quarters more.
  Expr sine_after(int more) const {
    const Expr whole = quarters + more;
    const Expr size = select(equal(whole & 1, 0), sine, cosine);
    return select(equal(whole & 2, 0), size, -size);
  }
};

/// Up to here there are fewer than 2^15 quarters.
constexpr double kLargestTurned = 50000;

Turned turn(Expr x) {
  // The low bits of the shifted value count the quarters.
  constexpr double kRounder = 0x1.8p23;
  const Expr shifted = multiply_add(x, 2 / kPi, kRounder);
  const Expr quarters = shifted - kRounder;
  Expr r = x;
  // pi / 2 in parts. All but the last have 9 bits, so their products are exact even without FMA.
  for (const double part : {0x1.92p0, 0x1.fbp-12, 0x1.51p-22, 6.077100506506192e-11}) {
    r = multiply_add(quarters, -part, r);
  }
  const Expr square = r * r;
  // sin(r) / r and cos(r) on |r| <= pi / 4
  return {bitcast(shifted, DType::Int32),
          r * polynomial(square, {-0.000195087407, 0.00833211304, -0.166666539, 1}),
          polynomial(square, {2.43750712e-05, -0.00138865905, 0.0416666174, -0.499999997, 1})};
}

/// `of_turned`, except that the C library takes over for lanes that are too large.
Expr periodic(const std::string& name, Expr x, FunctionRef<Expr(const Turned&)> of_turned) {
  if (x.dtype() != DType::Float32) {
    return call_libm(name, {x});
  }
  Builder& b = *x.builder;
  const Variable result = b.variable(of_turned(turn(x)));
  const Expr is_large = abs(x) > kLargestTurned;
  const Expr marks = convert(is_large, DType::Int32);
  b.when(not_equal(fold_lanes(marks, [](Expr one, Expr other) { return one | other; }), 0), [&] {
    const Expr lanes = b.stack(x.lanes() * sizeof(float));
    b.store(lanes, x);
    b.loop(x.lanes(), [&](Expr lane) {
      const Expr place = offset(lanes, lane * sizeof(float));
      b.store(place, call_libm(name, {b.load({DType::Float32}, place)}));
    });
    result.set(select(is_large, b.load(x.type(), lanes), result.get()));
  });
  return result.get();
}

/// sqrt(1 - x^2), without cancellation.
Expr other_leg(Expr x) {
  return apply(Opcode::Sqrt, (1 - x) * (1 + x));
}

}  // namespace

Expr sin(Expr x) {
  return periodic("sin", x, [](const Turned& turned) { return turned.sine_after(0); });
}

Expr cos(Expr x) {
  return periodic("cos", x, [](const Turned& turned) { return turned.sine_after(1); });
}

Expr tan(Expr x) {
  return periodic("tan", x,
                  [](const Turned& turned) { return turned.sine_after(0) / turned.sine_after(1); });
}

Expr asin(Expr x) {
  return x.dtype() == DType::Float32 ? atan2(x, other_leg(x)) : call_libm("asin", {x});
}

Expr acos(Expr x) {
  return x.dtype() == DType::Float32 ? atan2(other_leg(x), x) : call_libm("acos", {x});
}

Expr atan(Expr x) {
  return x.dtype() == DType::Float32 ? atan2(x, x.builder->make(x.type(), 1))
                                     : call_libm("atan", {x});
}

Expr atan2(Expr y, Expr x) {
  if (x.dtype() != DType::Float32) {
    return call_libm("atan2", {y, x});
  }
  const Expr height = abs(y);
  const Expr width = abs(x);
  const Expr is_steep = height > width;
  const Expr slope = select(is_steep, width, height) / select(is_steep, height, width);
  // Two zeros lie along the axis, and two infinities along the diagonal.
  const Expr one = x.builder->make(x.type(), 1);
  const Expr t = select(equal(height, width), select(equal(width, 0), 0, one), slope);
  // atan(t) / t on 0 <= t <= 1
  Expr angle = t * polynomial(t * t, {0.00292068453, -0.0163678984, 0.0432118147, -0.0755221056,
                                      0.10666003, -0.142110549, 0.199937728, -0.333331527, 1});
  angle = select(is_steep, (kPi / 2) - angle, angle);
  return copy_sign(select(bitcast(x, DType::Int32) < 0, kPi - angle, angle), y);
}

}  // namespace kiln::loops

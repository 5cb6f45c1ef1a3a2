// The preprocessing of numbers.

#include <algorithm>

#include "compose/ops/indexing.h"
#include "import/keras/functions/numerics.h"
#include "import/keras/functions/operands.h"
#include "import/keras/layers/categories.h"
#include "import/keras/layers/layer_table.h"

namespace kiln::keras {
namespace {

/// A setting that is a number or an array, in the type of `like`.
Value numbers(Call& call, std::string_view key, Value like) {
  return to_values(call.b,
                   {to_argument(call.config.json(key)), Argument::of(call.result(like))})[0];
}

/// Whether several scales go with the first or the last axis was a setting of the program, which
/// the file does not hold. It can be told only where the last does not suit.
Value rescaling(Call& call) {
  Builder& b = call.b;
  const Value x = call.real_input();
  Value scale = numbers(call, "scale", x);
  const auto suits_last = [&] { return x.dim(-1) == 1 || x.dim(-1) == scale.dim(0); };
  if (scale.rank() == 1 && x.rank() == 4 && x.dim(1) == scale.dim(0) && !suits_last()) {
    scale = with_rank(b, scale, 3, -1);
  }
  const Value y = b.mul(x, scale);
  return call.config.has("offset") ? b.add(y, numbers(call, "offset", x)) : y;
}

Value normalization(Call& call) {
  Builder& b = call.b;
  const Value x = call.real_input();
  const Axes axes = sorted_axes(call.config.integers("axis", Axes()), x.rank());
  Shape shape;
  std::ranges::transform(axes, std::back_inserter(shape),
                         [&](int64_t axis) { return x.dim(axis); });
  const auto statistic = [&](const std::string& key) {
    const Value given = call.config.has(key) ? numbers(call, key, x) : call.weight(key);
    return along_axes(b, given.rank() > std::ssize(shape) ? given : b.broadcast(given, shape), x,
                      axes);
  };
  const Value mean = statistic("mean");
  const Value deviation = b.max(b.unary(UnaryKind::Sqrt, statistic("variance")), 1e-7);
  return call.config.flag("invert", false) ? b.add(b.mul(x, deviation), mean)
                                           : b.div(b.sub(x, mean), deviation);
}

Roles normalization_roles(const Json& config) {
  return config["mean"].is_null() ? Roles{{"mean", false}, {"variance", false}, {"count", false}}
                                  : Roles();
}

Value category_encoding(Call& call) {
  Builder& b = call.b;
  const Value ids = b.cast(call.input(), DType::Int64);
  const int64_t depth =
      call.config.integer(call.config.has("max_tokens") ? "max_tokens" : "num_tokens");
  if (!call.release.is_keras3()) {
    b.assert_all(b.less(ids, b.integer(DType::Int64, depth)),
                 fmt::format("a category is not below {}", depth));
  }
  return encode_categories(call, ids, depth, call.policy.compute,
                           call.mask_argument(1, "count_weights"));
}

Value discretization(Call& call) {
  Builder& b = call.b;
  call.config.ignore("num_bins epsilon sparse");
  if (!call.config.has("bin_boundaries")) {
    fail(
        "its file lacks the boundaries that adapt() found\nhint: give them as bin_boundaries, and "
        "save it again");
  }
  std::vector<float> boundaries;
  for (const Json& boundary : call.config.json("bin_boundaries").items()) {
    boundaries.push_back(static_cast<float>(unwrapped(boundary).real()));
  }
  const Value ids = bucketize(b, call.input(), boundaries);
  if (call.config.text("output_mode", "int") != "int") {
    return encode_categories(call, ids, std::ssize(boundaries) + 1, call.policy.compute);
  }
  return call.release.is_keras3()
             ? ids
             : b.cast(ids, is_float(call.policy.compute) ? DType::Int64 : call.policy.compute);
}

}  // namespace

LayerRows feature_layers() {
  return {
      {"CategoryEncoding", category_encoding},
      {"Discretization", discretization},
      {"Normalization", normalization, Masks::KeptInKeras3, normalization_roles},
      {"Rescaling", rescaling, Masks::KeptInKeras3},
  };
}

}  // namespace kiln::keras

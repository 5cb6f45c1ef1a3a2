#pragma once

#include "plan/options.h"

namespace kiln::plan {

/// What the rules of legalising build with.
struct Legalizing {
  Builder& b;
  Region& region;
  const Options& options;

  /// Appends a node as it is, with no type rule and no folding.
  Node& append_raw(Op op, Values inputs, std::vector<Type> types) const;

  /// Pads the spatial axes of `image` as `window` says, and clears the window's padding.
  Value take_padding(Value image, Window& window, Value fill) const;
};

/// The instruction that multiplies the bytes of a quantised product as they are, or null.
const Multiply* find_byte_dot(const Node& node, const Options& options);

/// Legalises a Conv or MatMul `node`, whose operands have become `a` and `b`.
Value legalize_product(const Legalizing& context, const Node& node, Value a, Value b);

/// The same for a NarrowMatMul, whose bytes then have the instruction's sign and no zero point.
Value legalize_narrow_product(const Legalizing& context, const Node& node, Values inputs);

}  // namespace kiln::plan

#pragma once

// Small questions that several passes ask about values.

#include <optional>

#include "passes/rewriter.h"

namespace kiln {

/// The operands of the op that made `value` if it is of this kind, else null.
const Values* operands_of(Value value, UnaryKind kind);
const Values* operands_of(Value value, BinaryKind kind);

/// The one value that all elements of a real constant have.
std::optional<double> uniform_value(Value value);

/// `value` as it was before any Bitcast that changed only its quantisation.
Value stored_value(Value value);

/// How many operands of an elementwise node align with its result. A Lookup's table does not.
size_t aligned_operand_count(const Node& node);

/// How many extents are not the constant 1.
int long_axis_count(const Shape& shape);

/// What `value` is the reduction of, if it is one by `combiner` that covers whole trailing axes.
Value reduced_rows(Value value, Combiner combiner);

/// `x` with the axes that `reduction`, a result of reduced_rows' kind, covers merged into one.
Value as_rows(const Rewriter& rewriter, Value x, Value reduction);

}  // namespace kiln

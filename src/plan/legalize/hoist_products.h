#pragma once

#include <vector>

#include "graph/builder.h"

namespace kiln::plan {

/// A product in a loop that does not depend on earlier iterations, such as that of a recurrent
/// cell's input. Taken for all steps before the loop, it reads its weights once and not each time.
///
///     while (...) { matmul(x[i], w) }  =>  p = matmul(x, w); while (...) { p[i] }
struct StepProduct {
  const Node* product;
  /// The Gather or Slice that takes one step of the sequence.
  const Node* step;
};

/// The float products of a While whose step follows a counter. Any other index may be that of a
/// large table, of which the loop needs only a few rows.
std::vector<StepProduct> find_step_products(const Node& loop);

/// The products of all steps, from the copy of the step's first operand.
Value multiply_all_steps(Builder& b, const StepProduct& found, Value sequence);

/// What replaces the product. `operands` are those of the step, with the result of
/// `multiply_all_steps` for the first.
Value take_step(Builder& b, const StepProduct& found, Values operands);

}  // namespace kiln::plan

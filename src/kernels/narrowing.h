#pragma once

#include <optional>

#include "loops/builder.h"
#include "plan/ir/plan.h"

namespace kiln::kernels {

/// The end of a quantised expression, which rounds, clamps, adds zero points and converts:
///
///     narrow(clamp(source, lowest, highest) + offset)
///
/// Done in the narrow type and with saturating packs, that takes half the instructions.
struct Narrowing {
  /// The term, which is Int32, or Float32 that is known to fit when it is rounded.
  int source;
  int64_t lowest;
  int64_t highest;
  int64_t offset;
  /// Of 8 or 16 bits. It holds every result.
  DType dtype;

  loops::Expr apply(loops::Expr x) const;
};

/// The narrowing that ends in this term, if there is one.
std::optional<Narrowing> find_narrowing(const plan::Expression& expression, int term);

}  // namespace kiln::kernels

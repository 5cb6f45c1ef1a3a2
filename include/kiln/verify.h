#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kiln/model.h"
#include "kiln/named_arrays.h"

namespace kiln {

struct VerifyOptions {
  /// The inputs of each run of one session. Those left out are seeded, and none means one run.
  std::vector<NamedArrays> inputs;
  /// The right results of the last run. They choose the outputs, unless the model's options do.
  /// Without them, the reference interpreter gives the right results of every run.
  std::optional<NamedArrays> expected;
  /// The error allowed, as a share of a tensor's largest magnitude. Plain integers must be equal.
  /// Quantised ones may also be one step off, unless the model's options say `exact`.
  double tolerance = 5e-4;
};

/// How one tensor compares with what it should be.
struct Comparison {
  std::string name;
  /// As in "float32[1,10]".
  std::string type;
  bool agrees = true;
  /// The largest error. Infinite if the types, the shapes or the numbers that are not finite
  /// differ.
  double error = 0;
  double allowed = 0;
  /// The same in words, such as "identical".
  std::string detail;
};

/// The first node of the model's file whose result is wrong.
struct Divergence {
  std::string node;
  std::string op;
  Comparison tensor;
  /// Counts from 0.
  int run = 0;
};

struct Verification {
  bool agrees = true;
  /// Of the first run that differs, or else the last.
  std::vector<Comparison> outputs;
  std::optional<Divergence> divergence;
  /// What differs and where that starts, in a few lines. Empty if all agrees.
  std::string explanation;
  /// Remarks for the user, such as that an input was converted.
  std::vector<std::string> notes;
};

/// Checks the code that a Session of the model runs. A difference is a result, not an Error.
///
/// Tracing a difference to its node takes one more compilation, or, where it shows only in fused
/// code, as many as a binary search over the nodes needs.
Verification verify(const Model& model, const VerifyOptions& options = {});

/// `given`, and a random array for each input that it lacks, with 1 for every open dimension.
NamedArrays with_seeded_inputs(const Model& model, NamedArrays given = {}, uint64_t seed = 1);

}  // namespace kiln

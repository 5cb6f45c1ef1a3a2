#pragma once

#include <string>
#include <vector>

#include "import/common/source.h"
#include "import/tflite/flow/pruning.h"

namespace kiln::tflite {

/// A selection, resolved to tensors. The declared tensors pair up with those of the part.
struct EntryPoint {
  /// Empty if the model has no signatures.
  std::string signature;
  Part part;
  std::vector<DeclaredTensor> inputs;
  std::vector<DeclaredTensor> outputs;
  /// As in Summary.
  std::vector<std::string> recorded_order;
};

/// Whether the model has several signatures and nothing says which one is meant.
bool is_ambiguous(const Model& model, const Selection& selection);

std::vector<std::string> signature_keys(const Model& model);

/// A name is a signature's key or a tensor's name, with the subgraph's inputs and outputs coming
/// before its other tensors. The Nth input and output also answer to `input_N` and `output_N`,
/// which are their names if their own are missing or repeated.
///
/// An ambiguous selection takes the first signature. Throws Error on an unknown name.
EntryPoint resolve(const Model& model, const Selection& selection);

}  // namespace kiln::tflite

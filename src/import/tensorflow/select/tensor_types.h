#pragma once

#include <optional>
#include <vector>

#include "import/tensorflow/flow/node_index.h"
#include "kiln/dtype.h"

namespace kiln::tf {

struct TensorType {
  /// Nothing for a type that Tensorkiln lacks, such as a handle or a list.
  std::optional<DType> dtype;
  bool is_known = true;
};

/// Tells the element types of a graph's tensors without importing it. It works for the results of
/// unsupported ops too, since those are what users cut a graph behind. For one thread.
class TensorTypes {
 public:
  /// The arguments must outlive it.
  TensorTypes(const NodeIndex& nodes, const Functions& functions)
      : nodes_(nodes), functions_(functions) {}

  TensorType of(SourceTensor tensor) const;

 private:
  std::optional<TensorType> from_readers(SourceTensor tensor) const;

  const NodeIndex& nodes_;
  const Functions& functions_;
  /// Made when first needed.
  mutable std::vector<std::vector<int>> readers_;
};

}  // namespace kiln::tf

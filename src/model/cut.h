#pragma once

#include <optional>
#include <string>
#include <vector>

#include "import/common/source.h"
#include "kiln/info.h"
#include "kiln/options.h"

namespace kiln {

/// The part of a model that lies between some fed tensors and the wanted outputs.
struct Cut {
  /// Imports it with the shapes and bindings of the options.
  ImportOptions request;
  ModelInfo info;
  /// Whether the file or the options state an order for the inputs.
  bool is_order_stated = false;
};

/// Cuts the model at `fed` and at every tensor that the options name as an input.
Cut make_cut(const Source& source, const Options& options, const std::vector<std::string>& fed);

/// Where `names` has the tensor `name`. "node" and "node:0" are the same, but the same spelling
/// is preferred.
std::optional<size_t> find_tensor(const std::vector<std::string>& names, const std::string& name);

/// For each input, where `names` has it. Throws Error if it has one twice.
std::vector<std::optional<size_t>> match_inputs(const ModelInfo& info,
                                                const std::vector<std::string>& names);

/// Of TensorInfos or NamedArrays.
template <typename Named>
std::vector<std::string> names_of(const std::vector<Named>& tensors) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const Named& tensor : tensors) {
    names.push_back(tensor.name);
  }
  return names;
}

}  // namespace kiln

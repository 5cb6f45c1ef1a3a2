#pragma once

// What can be done for inputs of known shapes before their values are known.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kiln/model.h"
#include "support/system/file.h"

namespace kiln {

/// One for each input of a model.
using InputShapes = std::vector<std::vector<int64_t>>;

/// Builds the code that a first run with these shapes needs, unless that depends on the inputs'
/// values. Throws Error if the model or the shapes are refused.
void prepare(const Model& model, const InputShapes& shapes);

/// The shape of each output, or nothing for one that depends on values.
std::vector<std::optional<std::vector<int64_t>>> infer_shapes(const Model& model,
                                                              const InputShapes& shapes);

/// The libraries that the model has at hand, for `LoadedModel::adopt_code` in another process. If
/// it has none, and the file and the options leave a choice of just one, that is built first.
std::map<std::string, Bytes> code_to_carry(const Model& model);

}  // namespace kiln

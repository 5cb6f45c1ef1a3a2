#pragma once

#include "kiln/model.h"

namespace kiln {

/// The model under the interpreter. Unlike the reference backend, it imports quantised arithmetic
/// as the model's own options say, so that it rounds as the compiled code should.
Model interpreted(const Model& model);

}  // namespace kiln

#pragma once

#include <memory>

#include "import/common/source.h"
#include "kiln/limits.h"
#include "support/function_ref.h"

namespace kiln {

/// Calls `open` under the limits. The source that it returns imports under them too, and refuses a
/// graph whose tensors are past them before anything allocates those.
std::unique_ptr<Source> open_within(const Limits& limits,
                                    FunctionRef<std::unique_ptr<Source>()> open);

}  // namespace kiln

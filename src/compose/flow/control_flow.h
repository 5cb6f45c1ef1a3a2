#pragma once

// The builder's If and While, on items. A list changes its layout when it is written, so a region
// is built again until every list has a layout that holds it on all paths.

#include "compose/flow/item.h"

namespace kiln {

/// If the condition is a graph input and a branch cannot be imported, throws NeedsInputValues,
/// because the branch may not be the one taken.
Items build_if(Builder& b, Value condition, FunctionRef<Items()> if_true,
               FunctionRef<Items()> if_false);

Items build_while(Builder& b, const Items& initial, FunctionRef<Value(const Items&)> condition,
                  FunctionRef<Items(const Items&)> body);

}  // namespace kiln

#pragma once

#include <map>
#include <vector>

#include "compose/flow/item.h"

namespace kiln::tf {

/// What the TensorArrays of one graph hold at the point that is being built. An op finds its array
/// by the handle, so it sees every earlier write, whether a flow or a control edge orders the two.
class TensorArrays {
 public:
  ArrayHandle add(TensorList list);
  /// Throws Error if the array was made in a branch or a loop that has ended.
  TensorList& at(ArrayHandle array);

  /// As those of control_flow.h. The arrays that a region writes go in and out with its items.
  Items build_if(Builder& b, Value condition, FunctionRef<Items()> if_true,
                 FunctionRef<Items()> if_false);
  Items build_while(Builder& b, const Items& initial, FunctionRef<Value(const Items&)> condition,
                    FunctionRef<Items(const Items&)> body);

 private:
  class Crossing;

  std::map<int, TensorList> lists_;
  int count_ = 0;
};

}  // namespace kiln::tf

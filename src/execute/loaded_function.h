#pragma once

#include "loops/ir.h"
#include "support/system/shared_object.h"
#include "target/target.h"

namespace kiln {

/// The entry of a module that needs no data and no runtime, compiled and loaded into this process.
class LoadedFunction {
 public:
  LoadedFunction(const loops::Module& module, const Target& target);

  /// The arguments must be those of its parameters. Gives its status.
  template <typename... Arguments>
  int32_t operator()(Arguments... arguments) const {
    return reinterpret_cast<int32_t (*)(Arguments...)>(address_)(arguments...);
  }

 private:
  SharedObject object_;
  void* address_;
};

}  // namespace kiln

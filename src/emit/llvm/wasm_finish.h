#pragma once

namespace llvm {
class Function;
}

namespace kiln::emit {

/// Puts into the forms that engines run best what LLVM's passes would take out of them:
///
///     load(p + 16), load(p + 32)  =>  q = p; load offset=16 (q), load offset=32 (q)
///     unsigned_to_float(bytes)    =>  signed_to_float(widen(bytes))
void finish_for_wasm(llvm::Function& function);

}  // namespace kiln::emit

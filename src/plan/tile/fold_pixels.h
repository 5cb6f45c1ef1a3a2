#pragma once

#include "plan/ir/plan.h"
#include "plan/options.h"

namespace kiln::plan {

/// Takes the pixels of a quantised convolution several at a time, if one fills at most half a
/// vector. The kernel must be untiled, and gets a wider window and filter.
///
///     conv(x) -> [height, width, 8]  =>  conv(x, stride * 2) -> [height, width / 2, 16]
///
/// The multiplications stay about as many, but rescaling and storing work on whole vectors. Floats
/// are left alone, since the wider filter has zeros that the model does not.
void fold_pixels(Kernel& kernel, Plan& plan, const Options& options);

}  // namespace kiln::plan

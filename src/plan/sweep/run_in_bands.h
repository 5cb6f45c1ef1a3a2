#pragma once

#include "plan/ir/plan.h"
#include "plan/options.h"

namespace kiln::plan {

/// Interleaves chains of image layers, a band of rows at a time. The tensors within a chain shrink
/// to a window of rows.
///
///     expand(all); depthwise(all); project(all)
///       =>  for each image, for each band: expand(band); depthwise(band); project(band)
///
/// It takes the fastest chains, which are those whose tensors would leave the second-level cache.
/// Where size is favoured, it first finds the lowest peak of memory that any chains reach, and then
/// takes the fastest of those that stay within that, or within `options.live_bytes_goal`.
void run_in_bands(Plan& plan, const Options& options);

/// The fewest bytes of temporaries that any choice of chains has live at once. Changes nothing.
int64_t lowest_peak_in_bands(Plan& plan, const Options& options);

}  // namespace kiln::plan

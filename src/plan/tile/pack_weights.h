#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "kiln/array.h"
#include "plan/ir/view.h"

namespace kiln::plan {

/// A matrix within an array, and the order in which a contraction reads it.
struct Packing {
  /// The depth is `runs` times `run`. Each run is padded with zeros to whole dots, but a last
  /// float is halved to fill its pair.
  int64_t runs;
  int64_t run;
  /// The depth of the multiply instruction.
  int64_t dot_width;
  int64_t columns;
  /// In elements of the source.
  int64_t depth_stride;
  int64_t column_stride;
  /// The columns of a panel. The last panel is only padded to whole vectors of `lanes`.
  int64_t panel;
  int64_t lanes;

  /// The elements of one packed matrix.
  int64_t size() const;
  auto operator<=>(const Packing&) const = default;
};

/// Packs the matrix at each of `starts` as [panel][depth / dot_width][column][dot_width].
Array pack_weights(const Array& source, const std::vector<int64_t>& starts, const Packing& packing);

/// What has been packed already, by source buffer, matrix starts and layout. Unrolled recurrent
/// networks read the same weights many times.
using PackedWeights = std::map<std::tuple<int, std::vector<int64_t>, Packing>, View>;

}  // namespace kiln::plan

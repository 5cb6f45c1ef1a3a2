#pragma once

// The arithmetic of running several image layers a band of rows at a time.
//
// Each layer has a frontier: after band b it has produced its rows below `step * b + lead`. The
// frontiers follow, from the last layer backwards, from the rows that each reader needs. No row is
// computed twice: a tensor between the layers keeps a window of its latest rows.

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "plan/ir/plan.h"

namespace kiln::plan {

/// How a layer's view of a buffer moves with the layer's output row.
struct RowAccess {
  int buffer = -1;
  /// The bytes from one row of the buffer to the next, and from one image to the next. Zero unless
  /// each row of the view stays within one row of the buffer.
  int64_t pitch = 0;
  int64_t image_pitch = 0;
  /// Output row r touches the `span` rows from `first + r * stride` on.
  int64_t first = 0;
  int64_t stride = 1;
  int64_t span = 1;
};

/// A kernel whose output rows each depend on a few neighbouring input rows.
struct RowLayer {
  Dim images;
  int64_t height = 0;
  RowAccess output;
  std::vector<RowAccess> inputs;
  int64_t weight_bytes = 0;
  /// Bands should be a multiple of this many rows.
  int64_t granule = 1;
};

/// Nothing if the kernel is of another kind. A Fill must have one output.
std::optional<RowLayer> as_row_layer(const Kernel& kernel, const Plan& plan);

struct Frontier {
  int64_t step = 0;
  int64_t lead = 0;
};

struct BandLayout {
  struct Written {
    Frontier frontier;
    int64_t pitch = 0;
    /// The rows below the frontier that are still needed.
    int64_t window = 0;
  };
  /// By layer.
  std::vector<Frontier> frontiers;
  /// By buffer.
  std::map<int, Written> written;
  /// The bands. Those before 0 let the earlier layers get ahead.
  int64_t first_band = 0;
  int64_t end_band = 0;

  int64_t count() const { return end_band - first_band; }
};

/// The layout in which the last layer makes `rows` rows in each band. Nothing if some layer's
/// result is not read by a later one, or if two readers of a tensor advance at different rates.
std::optional<BandLayout> lay_out_bands(std::span<const RowLayer> layers, int64_t rows);

/// By layer, the lowest row that it must make for a part of the image that begins with band 0.
std::vector<int64_t> find_lowest_rows(std::span<const RowLayer> layers, const BandLayout& layout);

}  // namespace kiln::plan

#pragma once

// Greedy selection of boxes: take the best one, suppress those that overlap it, and repeat. Of
// equal scores the first wins. Each step works on whole tensors, for all leading axes at once.

#include "graph/builder.h"

namespace kiln {

/// The values are float scalars.
struct Suppression {
  /// The most boxes to select.
  Dim limit;
  /// A box is dropped when it overlaps a selected one by more than this.
  Value overlap_threshold;
  /// Only scores above this are selected. Without it, all but minus infinity are.
  Value score_threshold;
  /// If given and positive, each selected box scales the others' scores by
  /// exp(-overlap^2 / (2 * sigma)).
  Value sigma;
  /// Whether an overlap that equals the threshold drops a box too, as in TFLite's builtin ops.
  bool drops_at_threshold = false;
};

struct SelectedBoxes {
  /// Int32 [..., limit], best first, and then zeros.
  Value indices;
  /// Float32 [..., limit]: the scores that the boxes had when selected, and then zeros.
  Value scores;
  /// Int32 [...].
  Value count;
};

/// For scores[..., n] and boxes[..., n, 4], whose leading axes broadcast to those of the scores. A
/// box is two opposite corners (y, x, y, x), and overlap is intersection over union.
SelectedBoxes non_max_suppression(Builder& b, Value boxes, Value scores,
                                  const Suppression& options);

/// For scores[n], where overlaps[i, j] is how much box i overlaps a selected box j.
SelectedBoxes suppress_by_overlaps(Builder& b, Value overlaps, Value scores,
                                   const Suppression& options);

/// Lengthens the last axis to at least `extent`, as lists of detections are.
Value pad_last_axis(Builder& b, Value x, const Dim& extent, Value fill = {});

}  // namespace kiln

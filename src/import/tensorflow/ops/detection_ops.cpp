#include <limits>

#include "compose/ops/non_max_suppression.h"
#include "import/tensorflow/ops/op_table.h"

namespace kiln::tf {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

void require_rank(Value x, int rank, std::string_view what) {
  if (x.rank() != rank) {
    fail("the {} must have rank {}, but are {}", what, rank, x.type().to_string());
  }
}

Dim count_operand(Builder& b, const SourceNode& node, int index) {
  return b.to_dim(node.input(index), {.lower = 0});
}

/// Each version of the op takes the operands of the one before, and one more.
Suppression read_suppression(Builder& b, const SourceNode& node) {
  require_rank(node.input(1), 1, "scores");
  Suppression options{.limit = count_operand(b, node, 2)};
  options.overlap_threshold = node.input_count() > 3
                                  ? b.cast(node.input(3), DType::Float32)
                                  : b.scalar(DType::Float32, node.real("iou_threshold", 0.5F));
  if (node.input_count() > 4) {
    options.score_threshold = node.input(4);
  }
  if (node.input_count() > 5) {
    // Soft suppression takes the place of the threshold.
    options.sigma = node.input(5);
    options.overlap_threshold =
        b.select(b.greater(options.sigma, b.scalar_like(options.sigma, 0)),
                 b.scalar(DType::Float32, kInfinity), options.overlap_threshold);
  }
  return options;
}

/// The indices, the scores and the count.
template <auto select = non_max_suppression>
Values suppress(Builder& b, const SourceNode& node) {
  Suppression options = read_suppression(b, node);
  const bool is_padded = node.flag("pad_to_max_output_size", false);
  if (!is_padded) {
    options.limit = min(options.limit, node.input(1).dim(0));
  }
  const SelectedBoxes selected = select(b, node.input(0), node.input(1), options);
  const Dim count =
      is_padded ? options.limit : b.to_dim(selected.count, {0, options.limit.bounds().upper});
  return {b.slice_axis(selected.indices, 0, 0, count),
          b.cast(b.slice_axis(selected.scores, 0, 0, count), node.input(1).dtype()),
          selected.count};
}

template <auto select = non_max_suppression>
Value suppress_to_indices(Builder& b, const SourceNode& node) {
  return suppress<select>(b, node)[0];
}

Values suppress_to_indices_and_count(Builder& b, const SourceNode& node) {
  const Values results = suppress(b, node);
  return {results[0], results[2]};
}

/// Suppresses within each class, and then keeps the best of all classes.
Values combined_suppression(Builder& b, const SourceNode& node) {
  require_rank(node.input(0), 4, "boxes");
  require_rank(node.input(1), 3, "scores");
  const Value scores = b.transpose(node.input(1), {0, 2, 1});
  const Value boxes = b.transpose(node.input(0), {0, 2, 1, 3});
  const Dim& batch = scores.dim(0);
  const Dim& classes = scores.dim(1);
  const Dim per_class = count_operand(b, node, 2);
  Dim total = count_operand(b, node, 3);
  if (node.flag("pad_per_class", false)) {
    total = min(total, per_class * classes);
  }
  const Dim limit = min(per_class, scores.dim(2));
  const SelectedBoxes selected =
      non_max_suppression(b, boxes, scores, {limit, node.input(4), node.input(5)});

  const Value absent = b.scalar(DType::Float32, -kInfinity);
  const Value is_selected = b.less(b.iota(DType::Int32, limit), b.expand_dims(selected.count, -1));
  const auto merged = [&](Value x, Value fill) {
    const Value all = b.reshape(b.broadcast(x, {batch, classes, limit}), {batch, classes * limit});
    return pad_last_axis(b, all, total, fill);
  };
  const Values best =
      b.top_k(merged(b.select(is_selected, selected.scores, absent), absent), total);
  const auto of_best = [&](Value x) { return b.gather(merged(x, {}), best[1], 1, 1); };
  const Value best_classes = of_best(b.reshape(b.iota(DType::Int32, classes), {classes, 1}));
  const Value box_lists = b.min(best_classes, b.from_dim(boxes.dim(1) - 1, DType::Int32));
  // The extra box gives the places that stay empty something to read.
  Value best_boxes = b.gather_nd(b.pad(boxes, {0, 0, 0, 0}, {0, 0, is_less(boxes.dim(2), 1), 0}),
                                 b.stack({box_lists, of_best(selected.indices)}, -1), 1);
  if (node.flag("clip_boxes", true)) {
    best_boxes = b.clamp(best_boxes, 0, 1);
  }
  const Value is_valid = b.greater(best[0], absent);
  const Value zero = b.scalar(DType::Float32, 0);
  return {b.select(b.expand_dims(is_valid, -1), best_boxes, zero),
          b.select(is_valid, best[0], zero),
          b.select(is_valid, b.cast(best_classes, DType::Float32), zero),
          b.reduce(Combiner::Sum, b.cast(is_valid, DType::Int32), {1}, false)};
}

/// Where a crop samples the image along one axis, shaped to broadcast as [boxes, height, width].
struct Samples {
  /// Zero where the sample lies outside.
  Value position;
  Value is_inside;
};

Samples crop_samples(Builder& b, Value boxes, int axis, const Dim& extent, const Dim& count) {
  const Value start = b.slice_axis(boxes, 1, axis, 1);
  const Value end = b.slice_axis(boxes, 1, axis + 2, 1);
  const Value last = b.from_dim(extent - 1, DType::Float32);
  const Value step = b.div(b.mul(b.sub(end, start), last), b.from_dim(count - 1, DType::Float32));
  const Value spread = b.add(b.mul(start, last), b.mul(b.iota(DType::Float32, count), step));
  const Value centre = b.mul(b.mul(b.add(start, end), 0.5), last);
  const Value position =
      b.expand_dims(b.select(b.from_dim(count - 1, DType::Bool), spread, centre), 2 - axis);
  const Value zero = b.scalar_like(position, 0);
  const Value is_inside = b.logical_and(b.less_equal(zero, position), b.less_equal(position, last));
  return {b.select(is_inside, position, zero), is_inside};
}

Value crop_and_resize(Builder& b, const SourceNode& node) {
  const Value image = node.input(0);
  require_rank(image, 4, "images");
  const Dim count = node.input(1).dim(0);
  const Value boxes = b.require_shape(node.input(1), {count, 4}, "the tensor of boxes");
  const Value sources = b.cast(b.require_shape(node.input(2), {count}, "box_ind"), DType::Int64);
  const Shape size = b.to_dims(b.require_shape(node.input(3), {2}, "crop_size"), {.lower = 1});
  const Samples y = crop_samples(b, boxes, 0, image.dim(1), size[0]);
  const Samples x = crop_samples(b, boxes, 1, image.dim(2), size[1]);

  const Value pixels = b.reshape(image, {image.dim(0) * image.dim(1) * image.dim(2), image.dim(3)});
  const auto read = [&](UnaryKind round_y, UnaryKind round_x) {
    const auto descend = [&](Value outer, int axis, Value position) {
      return b.add(b.mul(outer, b.from_dim(image.dim(axis), DType::Int64)),
                   b.cast(position, DType::Int64));
    };
    const Value row = descend(b.reshape(sources, {count, 1, 1}), 1, b.unary(round_y, y.position));
    return b.cast(b.gather(pixels, descend(row, 2, b.unary(round_x, x.position))), DType::Float32);
  };
  const auto blend = [&](Value low, Value high, Value position) {
    const Value weight = b.sub(position, b.unary(UnaryKind::Floor, position));
    return b.add(low, b.mul(b.sub(high, low), b.expand_dims(weight, -1)));
  };
  const auto blend_row = [&](UnaryKind round_y) {
    const Value left = read(round_y, UnaryKind::Floor);
    return blend(left, read(round_y, UnaryKind::Ceil), x.position);
  };
  const std::string method = node.text("method", "bilinear");
  Value crops;
  if (method == "nearest") {
    crops = read(UnaryKind::RoundAway, UnaryKind::RoundAway);
  } else if (method == "bilinear") {
    const Value top = blend_row(UnaryKind::Floor);
    crops = blend(top, blend_row(UnaryKind::Ceil), y.position);
  } else {
    fail("the method must be bilinear or nearest, not '{}'", method);
  }
  return b.select(b.expand_dims(b.logical_and(y.is_inside, x.is_inside), -1), crops,
                  b.scalar_like(crops, node.real("extrapolation_value", 0)));
}

}  // namespace

OpRows detection_ops() {
  return {
      {"CombinedNonMaxSuppression", combined_suppression,
       "nmsed_boxes nmsed_scores nmsed_classes valid_detections"},
      {"CropAndResize", crop_and_resize},
      {"NonMaxSuppression", suppress_to_indices<>},
      {"NonMaxSuppressionV2", suppress_to_indices<>},
      {"NonMaxSuppressionV3", suppress_to_indices<>},
      {"NonMaxSuppressionV4", suppress_to_indices_and_count, "selected_indices valid_outputs"},
      {"NonMaxSuppressionV5", suppress<>, "selected_indices selected_scores valid_outputs"},
      {"NonMaxSuppressionWithOverlaps", suppress_to_indices<suppress_by_overlaps>},
  };
}

}  // namespace kiln::tf

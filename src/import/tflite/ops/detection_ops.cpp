#include <cmath>
#include <limits>

#include "compose/ops/non_max_suppression.h"
#include "import/tflite/file/custom_options.h"
#include "import/tflite/ops/op_table.h"

namespace kiln::tflite {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

SelectedBoxes suppress(Builder& b, const SourceOp& source, Value sigma) {
  return non_max_suppression(b, source.input(0, 2), source.input(1, 1),
                             {.limit = b.to_dim(source.input(2), {.lower = 0}),
                              .overlap_threshold = source.input(3, 0),
                              .score_threshold = source.input(4, 0),
                              .sigma = sigma,
                              .drops_at_threshold = true});
}

Values import_hard_suppression(Builder& b, const SourceOp& source) {
  const SelectedBoxes selected = suppress(b, source, {});
  return {selected.indices, selected.count};
}

Values import_soft_suppression(Builder& b, const SourceOp& source) {
  const SelectedBoxes selected = suppress(b, source, source.input(5, 0));
  return {selected.indices, selected.scores, selected.count};
}

/// Corners [boxes, 4] from each box's offset and logarithmic size, relative to its anchor's centre
/// and size. Rounding decides which boxes overlap, so this follows TFLite into Float64.
Value decode_boxes(Builder& b, const SourceOp& source) {
  const auto wide = [&](Value x) { return b.cast(dequantize(b, x), DType::Float64); };
  const Value codes = wide(b.squeeze(source.input(0, 3), {0}));
  const Value anchors = wide(source.input(2, 2));
  const auto scaled = [&](int start, const char* first, const char* second) {
    const std::vector<double> scales{
        static_cast<float>(custom_number(source.custom_options(), first)),
        static_cast<float>(custom_number(source.custom_options(), second))};
    return b.div(b.slice_axis(codes, 1, start, 2),
                 b.constant(Array::from_doubles(DType::Float64, {2}, scales)));
  };
  const Value sizes = b.slice_axis(anchors, 1, 2, 2);
  const Value shift = b.mul(scaled(0, "y_scale", "x_scale"), sizes);
  const Value centre = b.cast(b.add(shift, b.slice_axis(anchors, 1, 0, 2)), DType::Float32);
  const Value growth = b.unary(UnaryKind::Exp, scaled(2, "h_scale", "w_scale"));
  const Value half = b.cast(b.mul(b.mul(growth, 0.5), sizes), DType::Float32);
  return b.concat({b.sub(centre, half), b.add(centre, half)}, 1);
}

/// Vectors with an entry for each place in the output.
struct Detections {
  Value boxes;
  Value classes;
  Value scores;
  Value is_valid;
  Value count;
};

/// Suppresses once, by each box's best score, and reports the best few classes of each box.
Detections detect_fast(Builder& b, Value boxes, Value scores, const Suppression& options,
                       int64_t per_box) {
  const SelectedBoxes selected =
      non_max_suppression(b, boxes, b.reduce(Combiner::Max, scores, {1}, false), options);
  const Values best = b.top_k(b.gather(scores, selected.indices), min(per_box, scores.dim(1)));
  const auto places = [&](Value x) {
    const Value all = pad_last_axis(b, b.broadcast(x, best[0].shape()), per_box);
    return b.reshape(all, {options.limit * per_box});
  };
  const Value is_selected = b.less(b.iota(DType::Int32, options.limit), selected.count);
  return {.boxes = places(b.expand_dims(selected.indices, 1)),
          .classes = places(best[1]),
          .scores = places(best[0]),
          .is_valid = places(b.expand_dims(is_selected, 1)),
          .count = selected.count};
}

/// Suppresses within each class, and reports the best of all classes in `places` places.
Detections detect_by_class(Builder& b, Value boxes, Value scores, Suppression options,
                           int64_t per_class, const Dim& places) {
  const Dim total = options.limit;
  options.limit = max(min(total, per_class), 1);
  const SelectedBoxes selected =
      non_max_suppression(b, b.expand_dims(boxes, 0), b.transpose(scores, {1, 0}), options);
  const Value absent = b.scalar(DType::Float32, -kInfinity);
  const Value is_selected =
      b.less(b.iota(DType::Int32, options.limit), b.expand_dims(selected.count, 1));
  const auto listed = [&](Value x, Value fill = {}) {
    return pad_last_axis(b, b.reshape(x, {x.type().size()}), total, fill);
  };
  const Values best =
      b.top_k(listed(b.select(is_selected, selected.scores, absent), absent), total);
  const Value is_valid = b.greater(best[0], absent);
  const Value classes = b.div(best[1], b.from_dim(options.limit, DType::Int32));
  return {.boxes = pad_last_axis(b, b.gather(listed(selected.indices), best[1]), places),
          .classes = pad_last_axis(b, classes, places),
          .scores = pad_last_axis(b, best[0], places),
          .is_valid = pad_last_axis(b, is_valid, places),
          .count = b.reduce_all(Combiner::Sum, b.cast(is_valid, DType::Int32))};
}

/// (box codes, class scores, anchors) -> (boxes, classes, scores, count), all Float32.
Values import_post_process(Builder& b, const SourceOp& source) {
  const std::string_view custom = source.custom_options();
  const Value boxes = decode_boxes(b, source);
  // Any extra class is the background, and comes first.
  const Value all_scores = dequantize(b, b.squeeze(source.input(1, 3), {0}));
  const int64_t classes = custom_count(custom, "num_classes");
  const Value scores = b.slice_axis(all_scores, 1, all_scores.dim(1) - classes, classes);

  // A score that equals the threshold counts.
  const auto threshold = static_cast<float>(custom_number(custom, "nms_score_threshold"));
  const Suppression options{
      .limit = custom_count(custom, "max_detections"),
      .overlap_threshold = b.scalar(DType::Float32, custom_number(custom, "nms_iou_threshold")),
      .score_threshold = b.scalar(DType::Float32, std::nextafter(threshold, -kInfinity))};
  const int64_t per_box = custom_count(custom, "max_classes_per_detection");
  const Detections found = custom_number(custom, "use_regular_nms", 0) == 0
                               ? detect_fast(b, boxes, scores, options, per_box)
                               : detect_by_class(b, boxes, scores, options,
                                                 custom_count(custom, "detections_per_class", 100),
                                                 options.limit * per_box);

  const auto report = [&](Value x, Value is_valid) {
    const Value real = b.cast(x, DType::Float32);
    return b.expand_dims(b.select(is_valid, real, b.scalar_like(real, 0)), 0);
  };
  return {report(b.gather(boxes, found.boxes), b.expand_dims(found.is_valid, 1)),
          report(found.classes, found.is_valid), report(found.scores, found.is_valid),
          b.reshape(b.cast(found.count, DType::Float32), {1})};
}

}  // namespace

OpRows detection_ops() {
  return {
      {"NON_MAX_SUPPRESSION_V4", import_hard_suppression},
      {"NON_MAX_SUPPRESSION_V5", import_soft_suppression},
  };
}

OpRows custom_detection_ops() {
  return {{"TFLite_Detection_PostProcess", import_post_process}};
}

}  // namespace kiln::tflite

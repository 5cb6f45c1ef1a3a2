// Activations, normalisation and losses.

#include "compose/ops/activations.h"
#include "compose/ops/complex.h"
#include "compose/ops/indexing.h"
#include "compose/ops/normalization.h"
#include "import/tensorflow/ops/channels.h"
#include "import/tensorflow/ops/op_table.h"
#include "import/tensorflow/ops/spatial_layout.h"

namespace kiln::tf {
namespace {

template <Value (*Activation)(Builder&, Value)>
Value activation(Builder& b, const SourceNode& node) {
  return Activation(b, node.input(0));
}

Value leaky(Builder& b, const SourceNode& node) {
  return leaky_relu(b, node.input(0), node.real("alpha", 0.2F));
}

template <bool Logarithm>
Value softmax(Builder& b, const SourceNode& node) {
  return b.softmax(node.input(0), Logarithm);
}

Value bias_add(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  return arithmetic(b, BinaryKind::Add, x, per_channel(b, node, node.input(1), x));
}

Value local_response(Builder& b, const SourceNode& node) {
  return local_response_normalize(b, node.input(0),
                                  {node.integer("depth_radius", 5), node.real("bias", 1),
                                   node.real("alpha", 1), node.real("beta", 0.5F)});
}

Values training_batch_norm(Builder& b, const SourceNode& node, float epsilon) {
  const Value x = b.cast(node.input(0), node.input(1).dtype());
  const int channels = normalize_axis(SpatialLayout(node).channel_axis(), x.rank());
  std::vector<int64_t> axes;
  Dim count = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis != channels) {
      axes.push_back(axis);
      count = count * x.dim(axis);
    }
  }
  const Value mean = b.reduce(Combiner::Mean, x, axes, false);
  const Value centred = b.sub(x, per_channel(b, node, mean, x));
  const Value variance = b.reduce(Combiner::Mean, b.mul(centred, centred), axes, false);
  const Value y = batch_normalize(
      b, node, centred, {node.input(1), node.input(2), b.scalar_like(x, 0), variance}, epsilon);

  const Value unbiased = b.mul(
      variance, b.div(b.from_dim(count, x.dtype()), b.from_dim(max(count - 1, 1), x.dtype())));
  const double weight = node.real("exponential_avg_factor", 1);
  const auto running = [&](Value latest, int input) {
    return weight == 1 ? latest
                       : b.add(b.mul(node.input(input), 1 - weight), b.mul(latest, weight));
  };
  return {b.cast(y, node.input(0).dtype()), running(mean, 3), running(unbiased, 4), mean, variance};
}

Values fused_batch_norm(Builder& b, const SourceNode& node) {
  const float epsilon = node.real("epsilon", 1e-4F);
  if (node.flag("is_training", true)) {
    return training_batch_norm(b, node, epsilon);
  }
  const Value mean = node.input(3);
  const Value variance = node.input(4);
  const Value y = batch_normalize(b, node, node.input(0),
                                  {node.input(1), node.input(2), mean, variance}, epsilon);
  return {y, mean, variance, mean, variance};
}

Value global_batch_norm(Builder& b, const SourceNode& node) {
  const Value scale = node.flag("scale_after_normalization") ? node.input(4) : Value{};
  return batch_normalize(b, node, node.input(0),
                         {scale, node.input(3), node.input(1), node.input(2)},
                         node.real("variance_epsilon"));
}

Values cross_entropy(Builder& b, const SourceNode& node) {
  const Value labels = node.input(1);
  // Only the shape of this sum is used. One logit may stand for all classes.
  const Value logits = b.broadcast(node.input(0), b.add(node.input(0), labels).shape());
  const Value surprise = b.unary(UnaryKind::Neg, b.softmax(logits, true));
  return {b.reduce(Combiner::Sum, b.mul(labels, surprise), {-1}, false),
          b.sub(b.softmax(logits), labels)};
}

Values sparse_cross_entropy(Builder& b, const SourceNode& node) {
  const Value logits = node.input(0);
  const Value labels = node.input(1);
  const Value hot =
      one_hot(b, labels, logits.dim(1), b.scalar_like(logits, 1), b.scalar_like(logits, 0), -1);
  return {b.unary(UnaryKind::Neg, b.gather(b.softmax(logits, true), labels, 1, 1)),
          b.sub(b.softmax(logits), hot)};
}

/// For each letter of `from`, its position in `to`.
Value letter_positions(Builder& b, const std::string& from, const std::string& to, DType dtype) {
  std::vector<Dim> positions;
  for (const char letter : from) {
    if (from.size() != to.size() || to.find(letter) == std::string::npos) {
      fail("the formats '{}' and '{}' do not have the same letters", from, to);
    }
    positions.emplace_back(static_cast<int64_t>(to.find(letter)));
  }
  return b.from_dims(positions, dtype);
}

Value format_axis_map(Builder& b, const SourceNode& node) {
  const Value axes = node.input(0);
  const Value table = letter_positions(b, node.text("src_format", "NHWC"),
                                       node.text("dst_format", "NCHW"), axes.dtype());
  return b.gather(table,
                  b.binary(BinaryKind::FloorMod, axes, b.from_dim(table.dim(0), axes.dtype())));
}

Value format_permute(Builder& b, const SourceNode& node) {
  const Value x = node.input(0);
  std::string source = node.text("src_format", "NHWC");
  std::string target = node.text("dst_format", "NCHW");
  if (x.dim(0) + 2 == std::ssize(source)) {
    const auto is_not_spatial = [](char letter) { return letter == 'N' || letter == 'C'; };
    std::erase_if(source, is_not_spatial);
    std::erase_if(target, is_not_spatial);
  }
  b.require_equal(x.dim(0), std::ssize(source), "the input's extent and the format's length");
  return b.gather(x, letter_positions(b, target, source, DType::Int32));
}

constexpr std::string_view kBatchNormOutputs =
    "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3";

}  // namespace

OpRows nn_ops() {
  return {
      {"BatchNormWithGlobalNormalization", global_batch_norm},
      {"BiasAdd", bias_add},
      {"BiasAddV1", bias_add},
      {"DataFormatDimMap", format_axis_map},
      {"DataFormatVecPermute", format_permute},
      {"Elu", activation<elu>},
      {"FusedBatchNorm", fused_batch_norm, kBatchNormOutputs},
      {"FusedBatchNormV2", fused_batch_norm, kBatchNormOutputs},
      {"FusedBatchNormV3", fused_batch_norm, kBatchNormOutputs},
      {"LRN", local_response},
      {"LeakyRelu", leaky},
      {"LogSoftmax", softmax<true>},
      {"Relu", activation<relu>},
      {"Relu6", activation<relu6>},
      {"Selu", activation<selu>},
      {"Softmax", softmax<false>},
      {"SoftmaxCrossEntropyWithLogits", cross_entropy, "loss backprop"},
      {"Softplus", activation<softplus>},
      {"Softsign", activation<softsign>},
      {"SparseSoftmaxCrossEntropyWithLogits", sparse_cross_entropy, "loss backprop"},
  };
}

}  // namespace kiln::tf

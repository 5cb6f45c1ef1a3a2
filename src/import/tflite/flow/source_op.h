#pragma once

#include "compose/quantized/narrow_matrix.h"
#include "graph/builder.h"
#include "import/tflite/file/model.h"
#include "import/tflite/flow/items.h"
#include "import/tflite/ops/fused_activation.h"

namespace kiln::tflite {

class Importer;

/// How closely to follow TFLite 2.19's reference kernels.
struct Fidelity {
  /// Round as they do.
  bool exact = false;
  /// Follow them even where they do not compute what the model says.
  bool repeats_faults = false;
  /// Give every weight a byte or a float of its own.
  bool widens_weights = false;
};

/// The weights of a dense layer or an embedding, where they stay narrow.
struct NarrowWeights {
  NarrowMatrix matrix;
  const Tensor* tensor;
  /// Whether the op is given them as floats, by a DEQUANTIZE.
  bool are_dequantized;
};

/// One operator, with its inputs already imported. Asking for what it lacks throws Error.
class SourceOp {
 public:
  SourceOp(Importer& importer, const Subgraph& subgraph, const Operator& source, Items inputs,
           const NarrowWeights* narrow = nullptr)
      : importer_(&importer),
        subgraph_(&subgraph),
        source_(&source),
        inputs_(std::move(inputs)),
        narrow_(narrow) {}

  std::string_view op() const { return source_->op; }
  const Options& options() const { return source_->options; }
  std::string_view custom_options() const { return source_->custom_options; }

  size_t input_count() const { return inputs_.size(); }
  Value input(size_t index) const;
  /// The same, for an input that must have this rank.
  Value input(size_t index, int rank) const;
  /// None if the operator goes without the input.
  Value optional_input(size_t index) const;
  /// All of them, none of which may be absent.
  Values inputs() const;
  /// The same, for an op that takes lists too.
  const Items& items() const;
  const Tensor& input_tensor(size_t index) const;
  /// If not null, these take the place of input 1.
  const NarrowWeights* narrow_weights() const { return narrow_; }

  int64_t output_count() const { return std::ssize(source_->outputs); }
  const Tensor& output_tensor(size_t index = 0) const;
  DType output_dtype(size_t index = 0) const;
  /// How an output is quantised.
  Encoding declared_encoding(size_t index = 0) const;
  /// The same for the first, limited to the range of the fused activation.
  Encoding output_encoding() const;

  size_t intermediate_count() const { return source_->intermediates.size(); }
  Encoding intermediate_encoding(size_t index) const;

  /// As in Fidelity.
  bool exact() const;
  bool repeats_faults() const;

  /// The fused activation to apply. TFLite's kernels skip those that are not a clamp.
  Activation activation() const;

  /// The same operator on other inputs.
  SourceOp with_inputs(Items inputs) const {
    return {*importer_, *subgraph_, *source_, std::move(inputs)};
  }

  /// Stores the next value of an input that is a variable tensor.
  void update(size_t input, Value value) const;

  Importer& importer() const { return *importer_; }
  /// The index of a subgraph that the options name.
  int32_t callee(size_t index) const;

 private:
  Importer* importer_;
  const Subgraph* subgraph_;
  const Operator* source_;
  Items inputs_;
  const NarrowWeights* narrow_;
};

}  // namespace kiln::tflite

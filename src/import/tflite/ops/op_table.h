#pragma once

// A family of ops is one file, `NAME_ops.cpp`, whose function lists a row for each op.

#include <string_view>
#include <variant>
#include <vector>

#include "import/tflite/flow/source_op.h"

namespace kiln::tflite {

/// How one op is imported. The importer adds the operator's name to any Error, and gives each
/// result the quantisation that the file declares for it.
struct OpRow {
  using OneResult = Value (*)(Builder&, const SourceOp&);
  using ManyResults = Values (*)(Builder&, const SourceOp&);
  using AnyResults = Items (*)(Builder&, const SourceOp&);

  Items import(Builder& b, const SourceOp& source) const;

  std::string_view op;
  std::variant<OneResult, ManyResults, AnyResults> function;
};

using OpRows = std::vector<OpRow>;

// Builtin ops.
OpRows activation_ops();
OpRows arithmetic_ops();
OpRows control_flow_ops();
OpRows conversion_ops();
OpRows convolution_ops();
OpRows dense_ops();
OpRows detection_ops();
OpRows indexing_ops();
OpRows lstm_ops();
OpRows math_ops();
OpRows normalization_ops();
OpRows pooling_ops();
OpRows random_ops();
OpRows reduction_ops();
OpRows resize_ops();
OpRows rnn_ops();
OpRows shape_ops();
OpRows signal_ops();
OpRows stablehlo_ops();
OpRows table_ops();

// Custom ops.
OpRows custom_detection_ops();
OpRows custom_signal_ops();
OpRows mediapipe_ops();

/// For the name of a TensorFlow op. Null if that is not supported.
const OpRow* find_flex_row(std::string_view op);

/// Null if the op is not supported.
const OpRow* find_op_row(const Operator& source);

}  // namespace kiln::tflite

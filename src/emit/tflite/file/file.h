#pragma once

// A TFLite file as plain data, between the writer that makes it and its bytes.

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graph/type.h"
#include "kiln/array.h"
#include "tflite_wire/model_generated.h"

namespace kiln::emit_tflite {

namespace wire = tflite::wire;
using wire::Builtin;

/// Numbered as in the file.
enum class Activation : uint8_t { None, Relu, ReluN1To1, Relu6 };

/// The options of all ops in one record. Each op has a few of them.
struct OperatorOptions {
  Activation activation = Activation::None;

  // Windows, as depth, height and width.
  bool valid_padding = false;
  std::array<int32_t, 3> window{1, 1, 1};
  std::array<int32_t, 3> strides{1, 1, 1};
  std::array<int32_t, 3> dilations{1, 1, 1};

  int32_t axis = 0;
  int32_t batch_axes = 0;
  /// A bit for each axis that a strided slice takes to its end.
  int32_t end_mask = 0;
  bool keep_dims = false;
  bool transpose_a = false;
  bool transpose_b = false;
  bool exclusive = false;
  bool reverse = false;
  bool align_corners = false;
  bool half_pixel = false;
  bool symmetric = false;
  bool approximate = false;
  /// Whether a layer that rounds its float input gives it a zero point.
  bool asymmetric = false;
  float alpha = 0;
  /// The range of a FAKE_QUANT, whose 256 steps hold zero.
  float lowest = 0;
  float highest = 0;

  std::string variable;
  /// Those that the op calls: the condition and the body, or the two branches, or just one.
  std::array<int32_t, 2> subgraphs{};

  auto operator<=>(const OperatorOptions&) const = default;
};

struct Operator {
  Builtin code;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
  OperatorOptions options;

  bool operator==(const Operator&) const = default;
};

struct TensorRecord {
  std::string name;
  DType dtype = DType::Float32;
  Shape shape;
  /// Where `File::constants` has the elements, or -1.
  int constant = -1;
  /// Whether it is the handle of a variable, whatever its `dtype`.
  bool is_handle = false;
  /// Whether it keeps its elements between runs, until the interpreter clears them.
  bool is_recurrent = false;
  std::optional<Quantization> quantization;
  /// For weights of 4 bits, two to a byte: the tensor that has a scale for each `kBlockSize` of a
  /// row. Otherwise -1.
  int32_t block_scales = -1;
};

constexpr int32_t kBlockSize = 32;

struct Subgraph {
  std::string name;
  std::vector<TensorRecord> tensors;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
  std::vector<Operator> operators;
};

struct SignatureEntry {
  std::string key;
  /// Among the subgraph's inputs, or its outputs.
  int position = 0;

  bool operator==(const SignatureEntry&) const = default;
};

/// Names the inputs and outputs of a subgraph.
struct Signature {
  std::string key;
  int subgraph = 0;
  std::vector<SignatureEntry> inputs;
  std::vector<SignatureEntry> outputs;
};

struct File {
  std::vector<Subgraph> subgraphs;
  std::vector<Signature> signatures;
  /// Only their bytes count: tensors of any type and shape may share one.
  std::vector<Array> constants;
  /// The name and the bytes of each entry.
  std::vector<std::pair<std::string, std::string>> metadata;
};

}  // namespace kiln::emit_tflite

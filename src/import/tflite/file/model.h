#pragma once

// A TFLite file as plain records, which view its bytes. Every index in them is in range.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "import/tflite/file/options.h"
#include "support/system/file.h"

namespace kiln::tflite {

/// Numbered as in the file, which may hold others too.
enum class ElementType : int8_t {
  Float32,
  Float16,
  Int32,
  UInt8,
  Int64,
  String,
  Bool,
  Int16,
  Complex64,
  Int8,
  Float64,
  Complex128,
  UInt64,
  Resource,
  Variant,
  UInt32,
  UInt16,
  Int4,
  BFloat16,
  Int2,
  UInt4,
};

/// Little-endian unsigned integers of one width, at any alignment.
struct PackedIntegers {
  std::string_view bytes;
  size_t width = 1;

  size_t size() const { return bytes.size() / width; }
  int64_t operator[](size_t index) const;
};

/// One level of the tree that a sparse tensor's values are the leaves of.
struct SparseLevel {
  /// If not, each parent has `extent` children.
  bool compressed = false;
  int32_t extent = 0;
  /// The children of parent i are indices[segments[i]] up to indices[segments[i + 1]].
  PackedIntegers segments;
  PackedIntegers indices;
};

struct Sparsity {
  /// The axis that each level walks. Those from the tensor's rank on lie within a block.
  std::span<const int32_t> traversal_order;
  /// The axes that are cut into blocks.
  std::span<const int32_t> block_axes;
  /// Empty for a dense tensor.
  std::vector<SparseLevel> levels;
};

/// Stands for an input that an operator goes without.
constexpr int32_t kAbsent = -1;

/// A scale for each `size` elements along the last axis, in other tensors of the subgraph.
struct Blocks {
  int32_t scales = 0;
  int32_t zero_points = kAbsent;
  int32_t size = 0;
};

struct Tensor {
  std::string_view name;
  ElementType type = ElementType::Float32;
  std::span<const int32_t> shape;
  /// Empty, or the shape with -1 for each open extent.
  std::span<const int32_t> shape_signature;
  bool has_rank = false;
  bool is_variable = false;
  /// Empty unless the tensor is a constant.
  std::string_view data;
  Sparsity sparsity;

  std::span<const float> scales;
  PackedIntegers zero_points;
  int32_t quantized_axis = 0;
  /// Whether it has `blocks` or a scheme that is not known, in place of those.
  bool has_other_quantization = false;
  std::optional<Blocks> blocks;
};

struct Operator {
  /// Such as "CONV_2D", or the name of a custom op.
  std::string_view op;
  bool is_custom = false;
  std::span<const int32_t> inputs;
  std::span<const int32_t> outputs;
  /// Tensors that only carry the quantisation of the op's inner results.
  std::span<const int32_t> intermediates;
  Options options;
  std::string_view custom_options;
};

struct Subgraph {
  std::vector<Tensor> tensors;
  std::span<const int32_t> inputs;
  std::span<const int32_t> outputs;
  /// In the order in which they run.
  std::vector<Operator> operators;
};

struct SignatureEntry {
  std::string_view key;
  int32_t tensor;
};

struct Signature {
  std::string_view key;
  int32_t subgraph = 0;
  std::vector<SignatureEntry> inputs;
  std::vector<SignatureEntry> outputs;
};

struct Model {
  /// The file, and the names that were made up for codes that have none.
  Bytes file;
  std::vector<std::shared_ptr<const std::string>> invented_names;

  /// At least one.
  std::vector<Subgraph> subgraphs;
  std::vector<Signature> signatures;
  /// The flatbuffer that metadata tools add, if any.
  std::string_view metadata;
  /// Older files give no tensor `has_rank`, so that an empty shape always means a scalar.
  bool marks_ranks = false;
  bool assigns_variables = false;
};

/// Verifies the file and checks its indices. Throws an Error that says what is wrong with it.
Model read_model(Bytes file);

}  // namespace kiln::tflite

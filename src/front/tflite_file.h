#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "kiln/model.h"

namespace kiln {

namespace tflite {
struct Model;
}

/// A TFLite model as its file lays it out, which is what tf.lite.Interpreter shows. Tensors go by
/// their indices, and texts live as long as this does.
class TfliteFile {
 public:
  using Indices = std::vector<int32_t>;

  struct Ports {
    Indices inputs;
    Indices outputs;
  };
  struct Subgraph {
    size_t tensor_count;
    Ports ports;
  };
  struct Operator {
    std::string_view name;
    Ports ports;
  };
  struct Signature {
    using Entries = std::vector<std::pair<std::string_view, int32_t>>;
    std::string_view key;
    int subgraph;
    Entries inputs;
    Entries outputs;
  };
  /// One level of a sparse tensor's tree: compressed, or dense with an extent.
  struct SparseLevel {
    bool is_compressed;
    int32_t extent;
    Indices segments;
    Indices indices;
  };
  struct Tensor {
    /// The types that have no DType.
    enum class Other : uint8_t { String, Complex128, Opaque };

    std::string_view name;
    std::optional<DType> dtype;
    Other other_type;
    Indices shape;
    Indices shape_signature;
    /// It has no scales unless the tensor is quantised.
    Quantization quantization;
    /// Empty for a dense tensor.
    std::vector<SparseLevel> levels;
    Indices traversal_order;
    Indices block_axes;
  };

  explicit TfliteFile(const Model& model);

  std::vector<Subgraph> subgraphs() const;
  std::vector<Signature> signatures() const;
  std::vector<Operator> operators(size_t subgraph) const;
  Tensor tensor(size_t subgraph, size_t index) const;
  /// A copy of the tensor's elements, if the file gives them.
  std::optional<Array> constant(size_t subgraph, size_t index) const;
  /// Those of a model of this file, in the model's order.
  Ports ports(const Model& model) const;

 private:
  std::shared_ptr<const tflite::Model> file_;
};

}  // namespace kiln

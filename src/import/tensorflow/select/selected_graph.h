#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "import/common/source.h"
#include "import/tensorflow/flow/function_library.h"
#include "import/tensorflow/select/tensor_types.h"

namespace kiln::tf {

namespace proto {
class MetaGraphDef;
class SignatureDef;
}  // namespace proto

/// The part of a MetaGraphDef that a Selection stands for.
class SelectedGraph {
 public:
  /// Throws Error on an unknown signature or tensor.
  SelectedGraph(const proto::MetaGraphDef& meta_graph, const NodeIndex& nodes,
                FunctionLibrary& library, const Selection& selection);

  /// Throws Error if nothing says which of several signatures is meant. The first then stands in,
  /// so that the model can be looked at.
  void require_one_signature() const;

  /// Without the format and the ops.
  const Summary& summary() const { return summary_; }
  const Dataflow& dataflow() const { return flow_; }
  /// The argument of the dataflow that an input of the summary is.
  int argument_of(size_t input) const { return input_arguments_[input]; }

  const NodeIndex& nodes() const { return nodes_; }
  const TensorTypes& types() const { return types_; }
  /// The same selection with more tensors fed.
  SelectedGraph with_fed(const std::vector<std::string>& names, FunctionLibrary& library) const;

  /// The summary's name for the input that `name` stands for, which may be spelled another way.
  std::string input_name(const std::string& name) const;

 private:
  struct Endpoint {
    SourceTensor tensor;
    DeclaredTensor declared;
    bool is_in_signature = false;
  };
  enum class Side : uint8_t { Input, Output };

  void choose_signature(const Selection& selection);
  /// Without the sparse and composite tensors.
  std::vector<Endpoint> signature_endpoints(Side side) const;
  Endpoint graph_endpoint(SourceTensor tensor, Side side) const;
  Endpoint named_endpoint(const std::string& name, Side side) const;
  std::vector<Endpoint> find_outputs(const Selection& selection) const;
  std::vector<Endpoint> find_feeds(const Selection& selection) const;
  void record_order(const Functions& functions);

  const proto::MetaGraphDef& meta_graph_;
  const NodeIndex& nodes_;
  Selection selection_;
  TensorTypes types_;
  const proto::SignatureDef* signature_ = nullptr;
  bool is_ambiguous_ = false;
  Summary summary_;
  Dataflow flow_;
  std::vector<int> input_arguments_;
  std::vector<SourceTensor> arguments_;
};

}  // namespace kiln::tf

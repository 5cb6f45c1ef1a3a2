#pragma once

#include <map>

#include "graph/builder.h"
#include "import/common/trace.h"
#include "import/tflite/flow/items.h"
#include "import/tflite/flow/pruning.h"
#include "import/tflite/flow/source_op.h"
#include "import/tflite/flow/variables.h"

namespace kiln::tflite {

/// Turns the subgraphs of one model into nodes of one graph.
class Importer {
 public:
  Importer(const Model& model, Builder& builder, Fidelity fidelity)
      : model_(model), builder_(builder), fidelity_(fidelity), variables_(model, builder) {}

  /// Starts the trace, unless it is null, and adds all that is imported from now on.
  void trace_into(Trace* trace);

  /// The values of the part's outputs, given one for each of its inputs. Its ops must be supported.
  Items import(const Part& part, const Items& inputs);

  /// Inlines a whole subgraph.
  Items call(int32_t subgraph, const Items& arguments);

  /// Runs a subgraph now, once, and takes what it assigns as the variables' initial values.
  void initialize(int32_t subgraph);

  /// If nothing has been initialised yet, runs what the model's signatures call once. A signature
  /// may leave that to another, with which it shares its variables.
  void initialize_as_signatures_do();

  const Model& model() const { return model_; }
  Fidelity fidelity() const { return fidelity_; }
  Variables& variables() { return variables_; }

 private:
  /// The values of the tensors of a subgraph that is being imported.
  struct Frame {
    const Subgraph& subgraph;
    Items values;
    std::vector<bool> is_input;
    /// As in a trace.
    std::string scope;
    /// For each result of a DEQUANTIZE of narrow weights, those. It is computed only if it is read.
    std::map<int32_t, int32_t> dequantized;
    /// By tensor, what has been asked for.
    std::map<int32_t, std::optional<NarrowMatrix>> matrices;
  };

  Item read(Frame& frame, int32_t index);
  bool puts_off(Frame& frame, const Operator& source) const;
  std::optional<NarrowWeights> find_narrow_weights(Frame& frame, const Operator& source);
  void import_operator(Frame& frame, const Operator& source);
  void record_operator(const Frame& frame, int32_t position);
  TracedTensor traced(const Frame& frame, int32_t index);

  const Model& model_;
  Builder& builder_;
  Fidelity fidelity_;
  Variables variables_;
  std::map<int32_t, Part> callees_;
  std::vector<int32_t> initializers_;
  Trace* trace_ = nullptr;
  /// The scope of the part that is imported next.
  std::string scope_;
  int depth_ = 0;
  int64_t operator_count_ = 0;
};

}  // namespace kiln::tflite

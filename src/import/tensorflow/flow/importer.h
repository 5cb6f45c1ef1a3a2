#pragma once

#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "compose/flow/item.h"
#include "import/common/trace.h"
#include "import/tensorflow/file/assets.h"
#include "import/tensorflow/flow/function_library.h"
#include "import/tensorflow/flow/rank_guesses.h"
#include "import/tensorflow/flow/schedule.h"
#include "import/tensorflow/flow/tensor_arrays.h"
#include "import/tensorflow/flow/variables.h"

namespace kiln::tf {

/// Builds the graph for a dataflow, inlining the functions that it calls.
class Importer {
 public:
  /// `model` owns the messages, whose tensors the graph's constants share.
  Importer(Builder& builder, FunctionLibrary& library, Variables& variables,
           std::shared_ptr<const void> model)
      : builder(builder), library(library), variables(variables), model(std::move(model)) {}

  /// The dataflow's results. Throws UnsupportedOpNeeded if an effect needs an unsupported op.
  /// `scope` stands for it in the trace.
  Items run(const Dataflow& flow, const Items& arguments, const std::string& scope = {});

  /// A function's results at `positions`.
  Items call(const FlowNode& caller, std::string_view function, const Items& arguments,
             const std::vector<int>& positions);

  /// The item, or the value of the variable that it is a reference to.
  Item dereference(const Item& item);

  /// As those of control_flow.h, with the tensor arrays that they write.
  Items build_if(Value condition, FunctionRef<Items()> if_true, FunctionRef<Items()> if_false);
  Items build_while(const Items& initial, FunctionRef<Value(const Items&)> condition,
                    FunctionRef<Items(const Items&)> body);
  /// Whether a branch or a loop is being built.
  bool is_in_region() const { return region_depth_ > 0; }
  /// The calls that lead to the node that is being imported.
  Callers callers() const { return {callers_.begin(), callers_.begin() + call_depth_}; }

  const Assets& assets() const;
  /// They must outlive the importer.
  void set_assets(const Assets& assets) { assets_ = &assets; }

  Builder& builder;
  FunctionLibrary& library;
  Variables& variables;
  std::shared_ptr<const void> model;
  /// May be null.
  Trace* trace = nullptr;
  /// May be null, and then every guess is the first.
  RankGuesses* ranks = nullptr;
  TensorArrays arrays;
  /// Whether to pass over what cannot be imported, and spoil the variables that it may write.
  bool is_lenient = false;

 private:
  class Activation;

  const Assets* assets_ = nullptr;
  std::map<const Dataflow*, Block> schedules_;
  /// That of the dataflow that is being run.
  std::string scope_;
  /// Those past `call_depth_` have returned.
  Callers callers_;
  int call_depth_ = 0;
  int region_depth_ = 0;
  int64_t nodes_imported_ = 0;
};

/// The outputs of a node, given those at `positions`. The others are absent.
Items spread(const Items& items, const std::vector<int>& positions);

}  // namespace kiln::tf

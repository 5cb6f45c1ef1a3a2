#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "import/tensorflow/file/assets.h"
#include "import/tensorflow/flow/function_library.h"
#include "import/tensorflow/flow/variable_names.h"
#include "import/tensorflow/select/variable_origins.h"

namespace kiln::tf {

class Importer;

/// The values with which the variables of one import start: the checkpoint's, as the model's init
/// op leaves them.
///
/// The init op runs here and now, so that a variable which only it writes is a constant. It passes
/// over what Tensorkiln cannot do, and the variables that depend on that are refused when they are
/// needed. If it draws unseeded random numbers, it becomes part of a session's first run instead.
class FirstValues {
 public:
  /// The arguments must outlive it. `checkpoint` is null if the model can have none.
  FirstValues(const proto::MetaGraphDef& meta_graph, const NodeIndex& nodes,
              const Checkpoint* checkpoint, const Assets& assets, FunctionLibrary& library);

  VariableNames& names() { return names_; }

  /// Nothing if the model gives the variable no value.
  std::optional<Array> of(const proto::NodeDef& variable);

  /// Builds what the init op has left for each session to do.
  void build_prologue(Importer& importer);

 private:
  std::optional<Array> restored(const proto::NodeDef& variable);
  void run_init_op(int node);

  const proto::MetaGraphDef& meta_graph_;
  const NodeIndex& nodes_;
  const Checkpoint* checkpoint_;
  const Assets& assets_;
  FunctionLibrary& library_;
  VariableNames names_;

  std::optional<VariableOrigins> origins_;
  std::set<const proto::NodeDef*> restored_;
  int64_t restored_bytes_ = 0;

  Dataflow init_flow_;
  bool is_left_to_sessions_ = false;
  std::map<const proto::NodeDef*, Array> initialized_;
  /// Why the init op could not give a variable its value, or could not run at all.
  std::map<const proto::NodeDef*, std::string> obstacles_;
  std::optional<std::string> failure_;
};

}  // namespace kiln::tf

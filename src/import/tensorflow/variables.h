#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "import/tensorflow/item.h"

namespace kiln::tf {

/// The variables of one import. Those that the graph writes are state, and the others constants.
///
/// Which are written shows only while the graph is built. A write to a variable that was taken for
/// a constant makes the graph `stale`, and the caller must then build it again.
class Variables {
 public:
  /// Gives the value with which the variable that a node declares starts, if the model has one.
  using Loader = FunctionRef<std::optional<Array>(const proto::NodeDef&)>;

  /// What `loader` refers to must outlive the variables. Those named in `written_elsewhere` are
  /// state in any case.
  explicit Variables(Loader loader, std::set<std::string> written_elsewhere = {})
      : loader_(loader), written_elsewhere_(std::move(written_elsewhere)) {}

  Value read(Builder& b, VariableHandle variable);
  void write(Builder& b, VariableHandle variable, Value value);
  bool has_value(VariableHandle variable) { return find(variable).initial.has_value(); }

  bool is_stale() const { return is_stale_; }
  /// Prepares for building another graph.
  void restart();

 private:
  struct Variable {
    std::optional<Array> initial;
    bool is_written = false;
    /// Whether this graph has it as a constant, or else as which state, if at all.
    bool is_constant = false;
    std::optional<int> state;
  };

  Variable& find(VariableHandle variable);
  static int state_of(Builder& b, Variable& variable, const std::string& name);

  Loader loader_;
  std::set<std::string> written_elsewhere_;
  std::map<const proto::NodeDef*, Variable> variables_;
  bool is_stale_ = false;
};

}  // namespace kiln::tf

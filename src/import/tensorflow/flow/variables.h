#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compose/flow/item.h"
#include "compose/text/tables.h"
#include "import/tensorflow/file/source_node.h"
#include "import/tensorflow/flow/variable_names.h"

namespace kiln::tf {

/// The first node that declares the variable.
inline const proto::NodeDef* node_of(VariableHandle variable) {
  return static_cast<const proto::NodeDef*>(variable.declaration);
}

/// The variables of one import. Those that the graph writes are state, and the others constants.
///
/// Which are written shows only while the graph is built. A write to a variable that was taken for
/// a constant makes the graph `stale`, and the caller must then build it again.
class Variables {
 public:
  /// Gives the value with which the variable that a node declares starts, if the model has one.
  using Loader = FunctionRef<std::optional<Array>(const proto::NodeDef&)>;

  /// `names`, and what `loader` refers to, must outlive the variables. Those named in
  /// `written_elsewhere` are state in any case.
  Variables(VariableNames& names, Loader loader, std::set<std::string> written_elsewhere = {})
      : names_(names), loader_(loader), written_elsewhere_(std::move(written_elsewhere)) {}

  VariableHandle declare(const proto::NodeDef& node, const Callers& callers,
                         VariableHandle::Kind kind) {
    return {&names_.first_declaration(node, callers), kind};
  }

  Value read(Builder& b, VariableHandle variable);
  /// `is_conditional` says that the write lies within a branch or a loop.
  void write(Builder& b, VariableHandle variable, Value value, bool is_conditional);
  /// A Bool scalar: whether the variable has been given a value.
  Value is_initialized(Builder& b, VariableHandle variable);
  struct TableUse {
    /// None if nothing has filled the table.
    Value layout;
    /// -1 unless it changes.
    int state = -1;
  };
  /// For a variable that is a lookup table, which routines read and write where it lies.
  TableUse use_table(Builder& b, VariableHandle variable, bool writes);

  /// Whether the graph is known to write the variable.
  bool changes(VariableHandle variable) { return find(variable).is_written; }

  /// Gives up on a variable whose value cannot be known. Reading it then fails with `reason`.
  void spoil(VariableHandle variable, const std::string& reason);

  bool is_stale() const { return is_stale_; }
  /// Prepares for building another graph.
  void restart();

  /// For a graph that runs only once. A variable then needs to be state only if a branch or a loop
  /// writes it, and the others may change their shapes.
  bool runs_once = false;
  /// The variables that the graph writes.
  std::vector<VariableHandle> written() const;
  /// Why each spoiled variable is.
  const std::map<const proto::NodeDef*, std::string>& spoiled() const { return spoiled_; }

 private:
  /// What one graph has made of a variable.
  struct Use {
    bool is_read = false;
    bool is_surely_written = false;
    /// Whether something was built on the belief that the variable is no state.
    bool is_constant = false;
    std::optional<int> state;
    /// The Bool state that says whether it has been written.
    std::optional<int> flag;
    /// What was last written, if it is no state.
    Value latest;
  };

  struct Variable {
    std::optional<Array> initial;
    /// Whether the model gives it no value, so that `initial` is only a place for the first write.
    bool starts_unset = false;
    bool is_written = false;
    bool is_state = false;
    bool needs_flag = false;
    Use use;
  };

  Variable& find(VariableHandle variable);
  int state_of(Builder& b, VariableHandle variable);
  /// A variable of strings that change is a table from the position of each.
  Table strings_of(Builder& b, VariableHandle variable);
  int flag_of(Builder& b, VariableHandle variable);
  const Array& initial_value(VariableHandle variable);

  VariableNames& names_;
  Loader loader_;
  std::set<std::string> written_elsewhere_;
  std::map<const proto::NodeDef*, Variable> variables_;
  std::map<const proto::NodeDef*, std::string> spoiled_;
  bool is_stale_ = false;
};

}  // namespace kiln::tf

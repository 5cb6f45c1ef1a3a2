#pragma once

// What every Source does at its edges: making inputs, and saying what is wrong.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "graph/builder.h"
#include "import/common/source.h"

namespace kiln {

/// Makes the inputs of one graph.
class InputMaker {
 public:
  InputMaker(Builder& builder, const ImportOptions& options)
      : builder_(builder), options_(options) {}

  /// The constant that the options bind to the tensor, or else a new input of the graph. Its shape
  /// is the one that the options ask for, which must suit the declared one, or else the declared
  /// one. Each open extent becomes a symbol of at least 1, and those of one name share theirs.
  ///
  /// Under a trace that keeps going, it gives no value instead of failing.
  Value make(const DeclaredTensor& declared);

 private:
  Value make_or_fail(const DeclaredTensor& declared);
  Value make_constant(const DeclaredTensor& declared, const Array& value);
  Dim make_extent(const Extent& extent, const std::string& input, size_t axis);

  Builder& builder_;
  const ImportOptions& options_;
  std::map<std::string, Dim> named_symbols_;
};

/// Groups (op, node name) pairs into a summary's list.
class OpCounter {
 public:
  void add(const std::string& op, const std::string& node, bool supported);
  /// Sorted by op.
  std::vector<OpUse> take();

 private:
  std::map<std::string, OpUse> uses_;
};

/// Throws one Error that lists every unsupported op with its count and nodes, if there is any.
/// `model` names the file, and `hint`, unless empty, ends the message.
void require_supported(const std::vector<OpUse>& ops, std::string_view model,
                       std::string_view hint = {});

/// Throws an Error that says there is no `kind` (such as "tensor" or "signature") called `name`.
/// It lists all of `known` if they are few, and otherwise the closest, and suggests one if it can.
[[noreturn]] void fail_unknown_name(std::string_view kind, std::string_view name,
                                    const std::vector<std::string>& known);

/// Call within `catch (const Error&)`. Throws the error again, as the same type, with its message
/// preceded by "node 'NODE' (OP): ".
[[noreturn]] void rethrow_in_node(std::string_view node, std::string_view op);

}  // namespace kiln

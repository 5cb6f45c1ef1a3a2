#pragma once

// A family of ops is one file, `NAME_ops.cpp`, and one line of op_families.inc:
//
//     namespace kiln::tf {
//     namespace {
//     Value square(Builder& b, const SourceNode& node) {
//       return b.mul(node.input(0), node.input(0));
//     }
//     }  // namespace
//
//     OpRows math_ops() {
//       return {
//           {"Square", square},
//           {"TopKV2", top_k, "values indices"},
//       };
//     }
//     }  // namespace kiln::tf

#include <string_view>
#include <vector>

#include "import/tensorflow/file/source_node.h"

namespace kiln::tf {

/// How one op on plain tensors is imported. The importer adds the node's name to any Error.
struct OpRow {
  using OneResult = Value (*)(Builder&, const SourceNode&);
  using ManyResults = Values (*)(Builder&, const SourceNode&);

  OpRow(std::string_view op, OneResult import) : op(op), one_result(import) {}

  /// `outputs` has the op's output arguments in order, separated by spaces, because functions refer
  /// to results as `node:argument:i`. An argument that is a list is followed by the attribute that
  /// holds its length, as in "output*num_split". Trailing results that the op does not compute may
  /// be left out of what `import` returns; reading one is then an error.
  OpRow(std::string_view op, ManyResults import, std::string_view outputs)
      : op(op), many_results(import), outputs(outputs) {}

  Values import(Builder& b, const SourceNode& node) const {
    return one_result != nullptr ? Values{one_result(b, node)} : many_results(b, node);
  }

  std::string_view op;
  OneResult one_result = nullptr;
  ManyResults many_results = nullptr;
  std::string_view outputs;
};

using OpRows = std::vector<OpRow>;

#define KILN_OP_FAMILY(name) OpRows name();
#include "import/tensorflow/ops/op_families.inc"
#undef KILN_OP_FAMILY

/// The rows of all families, sorted by op.
const OpRows& op_rows();

/// Null if no family has the op.
const OpRow* find_op_row(std::string_view op);

}  // namespace kiln::tf

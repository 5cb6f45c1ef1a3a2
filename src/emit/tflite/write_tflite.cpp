#include "emit/tflite/write_tflite.h"

#include <map>

#include "emit/tflite/element_types.h"
#include "emit/tflite/serialize.h"
#include "emit/tflite/tidy_up.h"
#include "emit/tflite/translate.h"
#include "support/error.h"

namespace kiln {
namespace emit_tflite {
namespace {

/// The initial value of each variable, by its name.
using Variables = std::map<std::string, Array>;

void write_signature(Writer& writer, File& file, const SignatureGraph& source,
                     Variables& variables) {
  const Graph& graph = source.graph;
  Signature signature{.key = source.key, .outputs = graph.output_names};
  std::vector<Type> types;
  for (const auto& input : graph.body.parameters) {
    signature.inputs.push_back(input->name);
    types.push_back(input->types[0]);
  }
  for (const State& state : graph.states) {
    variables.emplace(state.name, state.initial);
  }
  signature.subgraph = writer.subgraph(
      types, [&](const Tensors& inputs) { return translate(writer, graph, inputs); });

  Subgraph& subgraph = file.subgraphs[signature.subgraph];
  for (size_t i = 0; i < subgraph.inputs.size(); ++i) {
    subgraph.tensors[subgraph.inputs[i]].name = signature.inputs[i];
  }
  for (size_t i = 0; i < subgraph.outputs.size(); ++i) {
    subgraph.tensors[subgraph.outputs[i]].name = signature.outputs[i];
  }
  file.signatures.push_back(std::move(signature));
}

/// Makes whichever signature runs first set the variables.
void write_initializer(Writer& writer, File& file, const Variables& variables) {
  const int initializer = writer.subgraph({}, [&](const Tensors& /*inputs*/) {
    for (const auto& [name, initial] : variables) {
      writer.set_name(name);
      assign_variable(name, hold(writer.constant(initial)));
    }
    return Tensors{};
  });
  for (const Signature& signature : file.signatures) {
    std::vector<Operator>& operators = file.subgraphs[signature.subgraph].operators;
    operators.insert(operators.begin(), {Builtin::CALL_ONCE, {}, {}, {.subgraphs = {initializer}}});
  }
}

}  // namespace
}  // namespace emit_tflite

std::string write_tflite(const std::vector<SignatureGraph>& signatures) {
  emit_tflite::File file;
  emit_tflite::Writer writer(file);
  emit_tflite::Variables variables;
  for (const SignatureGraph& signature : signatures) {
    try {
      emit_tflite::write_signature(writer, file, signature, variables);
    } catch (const Error&) {
      rethrow_in_signature(signature.key, signatures.size());
    }
  }
  if (!variables.empty()) {
    emit_tflite::write_initializer(writer, file, variables);
  }
  emit_tflite::tidy_up(file);
  return emit_tflite::serialize(file);
}

}  // namespace kiln

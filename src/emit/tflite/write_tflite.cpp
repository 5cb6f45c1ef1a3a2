#include "emit/tflite/write_tflite.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "emit/tflite/file/metadata.h"
#include "emit/tflite/file/packed_files.h"
#include "emit/tflite/file/serialize.h"
#include "emit/tflite/file/tidy_up.h"
#include "emit/tflite/ops/states.h"
#include "emit/tflite/translate.h"
#include "graph/signature_graph.h"
#include "support/error.h"

namespace kiln {
namespace emit_tflite {
namespace {

/// Names a subgraph's inputs or its outputs. Then sorts them and their `origins` by the latter,
/// since programs and metadata know them by position. Those that the original lacks come last.
std::vector<SignatureEntry> name_ports(Subgraph& subgraph, std::vector<int32_t>& ports,
                                       const std::vector<std::string>& keys,
                                       std::vector<int>& origins,
                                       const std::vector<std::string>& old_names) {
  origins.resize(keys.size(), -1);
  std::vector<int> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  const auto unknown_last = [](int origin) { return static_cast<unsigned>(origin); };
  std::ranges::stable_sort(order, {}, [&](int i) { return unknown_last(origins[i]); });
  std::ranges::sort(origins, {}, unknown_last);

  const std::vector<int32_t> tensors = ports;
  std::vector<SignatureEntry> entries(keys.size());
  for (int position = 0; position < std::ssize(order); ++position) {
    const int i = order[position];
    ports[position] = tensors[i];
    subgraph.tensors[tensors[i]].name =
        origins[position] < 0 ? keys[i] : old_names[origins[position]];
    entries[i] = {keys[i], position};
  }
  return entries;
}

/// Makes `origin` describe the inputs and outputs in the order in which they are written.
Signature write_signature(Writer& writer, File& file, const TfliteSignature& source,
                          TfliteOrigin& origin) {
  const Graph& graph = source.graph;
  std::vector<std::string> names;
  std::vector<Type> types;
  for (const auto& input : graph.body.parameters) {
    names.push_back(input->name);
    types.push_back(input->types[0]);
  }
  const int index = writer.subgraph(types, [&](const Tensors& inputs) {
    return translate(writer, graph, inputs, source.needs_elements);
  });
  Subgraph& subgraph = file.subgraphs[index];
  subgraph.name = source.key;
  return {source.key, index,
          name_ports(subgraph, subgraph.inputs, names, origin.inputs, origin.input_names),
          name_ports(subgraph, subgraph.outputs, graph.output_names, origin.outputs,
                     origin.output_names)};
}

/// Whether two subgraphs and those that they call differ only in names.
bool are_alike(const File& file, int first, int second) {
  const auto same_extent = [](const Dim& a, const Dim& b) {
    return a == b || (!a.is_constant() && !b.is_constant());
  };
  const auto same_tensor = [&](const TensorRecord& a, const TensorRecord& b) {
    return a.dtype == b.dtype && a.constant == b.constant &&
           std::ranges::equal(a.shape, b.shape, same_extent);
  };
  const auto same_operator = [&](Operator a, const Operator& b) {
    const auto callees = std::exchange(a.options.subgraphs, b.options.subgraphs);
    const bool calls = a.code == Builtin::IF || a.code == Builtin::WHILE;
    return a == b && (!calls || (are_alike(file, callees[0], b.options.subgraphs[0]) &&
                                 are_alike(file, callees[1], b.options.subgraphs[1])));
  };
  const Subgraph& a = file.subgraphs[first];
  const Subgraph& b = file.subgraphs[second];
  return a.inputs == b.inputs && a.outputs == b.outputs &&
         std::ranges::equal(a.tensors, b.tensors, same_tensor) &&
         std::ranges::equal(a.operators, b.operators, same_operator);
}

/// Adds the signature that was written last, or takes its subgraphs back if it repeats another.
void add_signature(File& file, Signature signature, bool keeps_key) {
  const auto twin = std::ranges::find_if(file.signatures, [&](const Signature& other) {
    return other.inputs == signature.inputs && other.outputs == signature.outputs &&
           are_alike(file, other.subgraph, signature.subgraph);
  });
  if (twin != file.signatures.end()) {
    file.subgraphs.resize(std::exchange(signature.subgraph, twin->subgraph));
  }
  if (twin == file.signatures.end() || keeps_key) {
    file.signatures.push_back(std::move(signature));
  }
}

/// Makes whichever signature runs first set the variables, if there are any.
void write_initializer(Writer& writer, File& file, const std::vector<TfliteSignature>& sources) {
  std::map<std::string, State> variables;
  for (const TfliteSignature& source : sources) {
    for (const State& state : source.graph.states) {
      if (state.kind != StateKind::RandomSeed) {
        variables.emplace(state.name, state);
      }
    }
  }
  if (variables.empty()) {
    return;
  }
  const int initializer = writer.subgraph({}, [&](const Tensors& /*inputs*/) {
    for (const auto& [name, state] : variables) {
      write_initial_value(writer, state);
    }
    return Tensors{};
  });
  const Operator call{Builtin::CALL_ONCE, {}, {}, {.subgraphs = {initializer}}};
  for (const Signature& signature : file.signatures) {
    std::vector<Operator>& operators = file.subgraphs[signature.subgraph].operators;
    if (std::ranges::count(operators, call) == 0) {
      operators.insert(operators.begin(), call);
    }
  }
}

}  // namespace
}  // namespace emit_tflite

emit_tflite::File make_tflite_file(const TfliteContents& contents) {
  emit_tflite::File file;
  emit_tflite::Writer writer(file, contents.is_for_integers);
  std::map<int, TfliteOrigin> origins;
  for (const TfliteSignature& source : contents.signatures) {
    try {
      TfliteOrigin origin = source.origin;
      emit_tflite::Signature signature = emit_tflite::write_signature(writer, file, source, origin);
      const int subgraph = signature.subgraph;
      emit_tflite::add_signature(file, std::move(signature), contents.keeps_every_key);
      if (subgraph < std::ssize(file.subgraphs)) {
        origins[subgraph] = std::move(origin);
      }
    } catch (const Error&) {
      rethrow_in_signature(source.key, contents.signatures.size());
    }
  }
  emit_tflite::write_initializer(writer, file, contents.signatures);
  emit_tflite::tidy_up(file);
  if (!contents.original.empty()) {
    emit_tflite::copy_metadata(contents.original, origins, file);
  }
  return file;
}

std::string write_tflite(const emit_tflite::File& file, std::string_view original) {
  std::string bytes = emit_tflite::serialize(file);
  if (!original.empty()) {
    emit_tflite::append_packed_files(original, bytes);
  }
  return bytes;
}

}  // namespace kiln

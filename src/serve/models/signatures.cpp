#include "serve/models/signatures.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "front/access.h"
#include "front/serving.h"
#include "import/tensorflow/file/messages.h"
#include "serve/config_files.h"
#include "serve/models/tensor_messages.h"
#include "support/error.h"
#include "support/strings.h"

namespace kiln::serve {
namespace {

using MetaGraph = proto::SavedModel::MetaGraph;

/// Empty for another format.
MetaGraph read_meta_graph(const Model& model, const std::string& path, const Options& options) {
  const std::string& format = model.info().format;
  if (!format.starts_with("SavedModel")) {
    return {};
  }
  proto::SavedModel file;
  const std::string_view content = files_of(model).back();
  if (format.ends_with("(text)")) {
    parse_text(content, path, file, TextKind::Model);
  } else if (!tf::parse_binary(content, file)) {
    fail("the signatures of {} are damaged", path);
  }
  std::set<std::string> wanted(options.tags.begin(), options.tags.end());
  if (wanted.empty()) {
    wanted = {"serve"};
  }
  for (MetaGraph& graph : *file.mutable_meta_graphs()) {
    const auto& tags = graph.meta_info_def().tags();
    if (file.meta_graphs_size() == 1 || std::set<std::string>(tags.begin(), tags.end()) == wanted) {
      return std::move(graph);
    }
  }
  return {};
}

void define(const TensorInfo& tensor, proto::TensorInfo& message) {
  message.set_name(tensor.name);
  message.set_dtype(tensor.dtype ? to_data_type(*tensor.dtype) : tf::proto::DT_INVALID);
  message.mutable_tensor_shape()->set_unknown_rank(!tensor.shape);
  for (const int64_t size : tensor.shape.value_or(std::vector<int64_t>())) {
    message.mutable_tensor_shape()->add_dim()->set_size(size);
  }
}

/// A file need not declare the types of its outputs.
std::vector<TensorInfo> outputs_of(const Model& model) {
  const std::vector<TensorInfo>& declared = model.info().outputs;
  if (std::ranges::all_of(declared, [](const TensorInfo& t) { return t.dtype && t.shape; })) {
    return declared;
  }
  try {
    return model.analyze().outputs;
  } catch (const Error&) {
    return declared;
  }
}

proto::SignatureDef define(const Model& model) {
  proto::SignatureDef definition;
  definition.set_method_name(kPredictMethod);
  for (const TensorInfo& input : model.info().inputs) {
    define(input, (*definition.mutable_inputs())[input.name]);
  }
  for (const TensorInfo& output : outputs_of(model)) {
    define(output, (*definition.mutable_outputs())[output.name]);
  }
  return definition;
}

bool changes_state(const OpInfo& op) {
  return std::ranges::any_of(
      std::array{"Assign", "Scatter", "ResourceScatter", "CountUpTo", "LookupTableInsert",
                 "LookupTableRemove", "LookupTableImport"},
      [&](const char* start) { return op.name.starts_with(start) && op.name != "ScatterNd"; });
}

/// Adds what only a SavedModel's definition tells.
void complete(Signature& signature, const proto::SignatureDef& definition, const Options& options) {
  signature.method = definition.method_name();
  const std::map<std::string, proto::TensorInfo> inputs(definition.inputs().begin(),
                                                        definition.inputs().end());
  for (const auto& [key, info] : inputs) {
    const bool is_bound = options.bindings.contains(key) || options.bindings.contains(info.name());
    if (info.has_name() && !is_bound && signature.find_input(key) == nullptr) {
      signature.inputs.push_back({.name = key, .dtype = tf::to_dtype(info.dtype())});
    }
  }
  for (const auto& [key, tensor] : definition.defaults()) {
    signature.defaults.emplace(key, tf::to_array(tensor));
  }
}

}  // namespace

const TensorInfo* Signature::find_input(std::string_view name) const {
  const auto found = std::ranges::find(inputs, name, &TensorInfo::name);
  return found != inputs.end() ? &*found : nullptr;
}

NamedArrays Signature::arrange(NamedArrays given) const {
  for (const NamedArray& entry : given) {
    if (find_input(entry.name) == nullptr) {
      std::vector<std::string> names;
      std::ranges::transform(inputs, std::back_inserter(names), &TensorInfo::name);
      fail("the signature has no input {}; it has {{{}}}", kiln::quoted(entry.name),
           fmt::join(names, ", "));
    }
  }
  NamedArrays arranged;
  arranged.reserve(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = inputs[i].name;
    // As in a map of protobuf's, the last entry wins.
    const auto found = std::ranges::find(given.rbegin(), given.rend(), name, &NamedArray::name);
    if (found != given.rend()) {
      arranged.push_back({name, std::move(found->array)});
    } else if (const auto value = defaults.find(name); value != defaults.end()) {
      arranged.push_back({name, value->second});
    } else if (i < model.info().inputs.size()) {
      fail("the request lacks the input '{}', {}", name, inputs[i].type_string());
    }
  }
  return arranged;
}

Signatures open_signatures(const std::string& path, const Options& options) {
  const Model declared(path, options);
  const ModelInfo& info = declared.info();
  // TensorFlow Serving does not hold a request to the declared shapes, and clients rely on that.
  const bool is_lenient = info.format.starts_with("SavedModel") || info.format == "TFLite";
  Signatures result{.root = is_lenient ? with_any_shapes(declared) : declared};
  const MetaGraph saved = read_meta_graph(declared, path, options);

  const auto add = [&](const std::string& key, const Model& strict, const Model& running) {
    Signature signature{.model = running, .inputs = strict.info().inputs, .method = kPredictMethod};
    proto::SignatureDef& definition = (*result.definitions.mutable_signature_def())[key];
    const auto found = saved.signature_def().find(strict.info().signature);
    if (found != saved.signature_def().end() && options.outputs.empty()) {
      definition = found->second;
      complete(signature, definition, options);
      signature.prunes_effects =
          !saved.has_object_graph_def() && std::ranges::any_of(strict.info().ops, changes_state);
    } else {
      definition = define(strict);
    }
    result.by_key.emplace(key, std::move(signature));
  };
  if (info.signatures.empty() || !options.signature.empty() || !options.outputs.empty()) {
    add(kDefaultSignature, declared, result.root);
    if (!options.signature.empty()) {
      result.by_key.emplace(options.signature, result.by_key.begin()->second);
    }
    return result;
  }
  for (const std::string& key : info.signatures) {
    add(key, declared.for_signature(key), result.root.for_signature(key));
  }
  if (info.signatures.size() == 1) {
    result.by_key.emplace(kDefaultSignature, result.by_key.begin()->second);
  }
  // TensorFlow Serving lists the initialiser too.
  result.definitions.mutable_signature_def()->insert(saved.signature_def().begin(),
                                                     saved.signature_def().end());
  return result;
}

}  // namespace kiln::serve

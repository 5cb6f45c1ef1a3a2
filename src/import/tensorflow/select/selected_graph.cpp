#include "import/tensorflow/select/selected_graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "import/common/interface.h"
#include "import/common/numbered_names.h"
#include "import/tensorflow/file/messages.h"
#include "import/tensorflow/flow/output_arguments.h"
#include "import/tensorflow/select/bare_outputs.h"
#include "import/tensorflow/select/input_order.h"
#include "support/system/shell.h"

namespace kiln::tf {
namespace {

bool is_placeholder(const proto::NodeDef& node) {
  return node.op() == "Placeholder" || node.op() == "PlaceholderV2";
}

PartialShape placeholder_shape(const proto::NodeDef& node, const proto::GraphDef& graph) {
  constexpr int kFirstWithScalarPlaceholders = 22;
  const PartialShape shape = SourceNode(node).shape("shape");
  const bool is_ambiguous =
      node.op() == "Placeholder" && graph.versions().producer() < kFirstWithScalarPlaceholders;
  return is_ambiguous && shape && shape->empty() ? std::nullopt : shape;
}

/// A stored shape goes stale, so it is only ever a suggestion.
PartialShape annotated_shape(const SourceNode& node, int index) {
  const std::vector<PartialShape> shapes = node.shapes("_output_shapes");
  PartialShape shape = index < static_cast<int>(shapes.size()) ? shapes[index] : std::nullopt;
  if (shape) {
    std::ranges::replace(*shape, -1, 1);
  }
  return shape;
}

/// A sparse or composite tensor stands for the plain ones that it consists of.
template <typename Entries>
std::vector<std::pair<std::string, proto::TensorInfo>> plain_tensors(const Entries& entries) {
  std::vector<std::pair<std::string, proto::TensorInfo>> tensors;
  for (const proto::SignatureDef::Entry& entry : entries) {
    const proto::TensorInfo& info = entry.value();
    const auto add_part = [&](const std::string& role, const std::string& name,
                              proto::DataType type) {
      proto::TensorInfo& part =
          tensors.emplace_back(entry.key() + "/" + role, proto::TensorInfo()).second;
      part.set_name(name);
      part.set_dtype(type);
    };
    if (info.has_coo_sparse()) {
      add_part("indices", info.coo_sparse().indices_tensor_name(), proto::DT_INT64);
      add_part("values", info.coo_sparse().values_tensor_name(), info.dtype());
      add_part("dense_shape", info.coo_sparse().dense_shape_tensor_name(), proto::DT_INT64);
    } else if (!info.has_composite_tensor()) {
      tensors.emplace_back(entry.key(), info);
    }
    for (int number = 0; const proto::TensorInfo& part : info.composite_tensor().components()) {
      tensors.emplace_back(fmt::format("{}/{}", entry.key(), number++), part);
    }
  }
  return tensors;
}

}  // namespace

SelectedGraph::SelectedGraph(const proto::MetaGraphDef& meta_graph, const NodeIndex& nodes,
                             FunctionLibrary& library, const Selection& selection)
    : meta_graph_(meta_graph),
      nodes_(nodes),
      selection_(selection),
      types_(nodes, library.functions()) {
  choose_signature(selection);
  std::vector<SourceTensor> results;
  for (Endpoint& output : find_outputs(selection)) {
    results.push_back(output.tensor);
    summary_.outputs.push_back(std::move(output.declared));
  }
  std::vector<Endpoint> feeds = find_feeds(selection);
  for (const Endpoint& feed : feeds) {
    arguments_.push_back(feed.tensor);
  }
  flow_ = prune(nodes_, library.effects(), arguments_, results);
  // As in TensorFlow, an input that is passed to a function is required even if the function does
  // not need it. One that cannot be given is required only if it is needed.
  std::vector<bool> is_passed(flow_.argument_count);
  for (int i = 0; i < flow_.argument_count; ++i) {
    is_passed[i] = flow_.uses_argument(i);
  }
  library.trim(flow_);
  for (int i = 0; i < flow_.argument_count; ++i) {
    DeclaredTensor& declared = feeds[i].declared;
    if (flow_.uses_argument(i) && !types_.of(feeds[i].tensor).is_known) {
      fail("the model does not tell the element type of '{}', so it cannot be fed", declared.name);
    }
    const bool is_promised = feeds[i].is_in_signature && selection.outputs.empty();
    if (flow_.uses_argument(i) || (declared.dtype && (is_passed[i] || is_promised))) {
      input_arguments_.push_back(i);
      summary_.inputs.push_back(std::move(declared));
    }
  }
  record_order(library.functions());
}

SelectedGraph SelectedGraph::with_fed(const std::vector<std::string>& names,
                                      FunctionLibrary& library) const {
  Selection selection = selection_;
  selection.fed.insert(selection.fed.end(), names.begin(), names.end());
  return {meta_graph_, nodes_, library, selection};
}

void SelectedGraph::record_order(const Functions& functions) {
  std::map<SourceTensor, std::string> names;
  for (size_t input = 0; input < input_arguments_.size(); ++input) {
    names.emplace(arguments_[input_arguments_[input]], summary_.inputs[input].name);
  }
  for (const auto tensor : recorded_input_order(meta_graph_, nodes_, functions, signature_)) {
    if (auto entry = names.extract(tensor)) {
      summary_.recorded_order.push_back(std::move(entry.mapped()));
    }
  }
}

void SelectedGraph::require_one_signature() const {
  if (is_ambiguous_) {
    fail("the model has several signatures: '{}'\nhint: choose one, as in --signature {}",
         fmt::join(summary_.signatures, "', '"), shell_word(summary_.signature));
  }
}

void SelectedGraph::choose_signature(const Selection& selection) {
  std::vector<std::string>& keys = summary_.signatures;
  for (const auto& entry : meta_graph_.signature_def()) {
    if (!entry.key().starts_with("__saved_model_")) {  // The initialiser and the train op.
      keys.push_back(entry.key());
    }
  }
  std::ranges::sort(keys);
  std::string key = selection.signature;
  if (key.empty()) {
    key = keys.size() == 1 ? keys[0] : "serving_default";
  }
  if (std::ranges::binary_search(keys, key)) {
    summary_.signature = key;
    signature_ = find_entry(meta_graph_.signature_def(), key);
    return;
  }
  // Tensors of the graph can be named without a signature.
  const auto is_tensor = [&](const std::string& name) {
    return nodes_.find_tensor(name).has_value();
  };
  const bool names_tensors =
      !selection.outputs.empty() && std::ranges::all_of(selection.outputs, is_tensor);
  if (!selection.signature.empty()) {
    fail_unknown_name("signature", key, keys);
  }
  if (!keys.empty() && !names_tensors) {
    is_ambiguous_ = true;
    summary_.signature = keys[0];
    signature_ = find_entry(meta_graph_.signature_def(), keys[0]);
    if (!selection.fed.empty() || !selection.outputs.empty()) {
      require_one_signature();
    }
  } else if (meta_graph_.has_object_graph_def() && !names_tensors) {
    fail(
        "the SavedModel has no signature\n"
        "hint: save it with one, as in tf.saved_model.save(model, FOLDER, signatures=function)");
  }
}

SelectedGraph::Endpoint SelectedGraph::graph_endpoint(SourceTensor tensor, Side side) const {
  const SourceNode node(nodes_[tensor.node]);
  Endpoint endpoint{tensor, {.name = fmt::format("{}:{}", node.name(), tensor.index)}};
  if (const std::optional<int> count = output_count(node); count && tensor.index >= *count) {
    fail("the model has no tensor named '{}': that node ({}) has {} output{}",
         endpoint.declared.name, node.op(), *count, count == 1 ? "" : "s");
  }
  if (side == Side::Input) {
    endpoint.declared.dtype = types_.of(tensor).dtype;
    endpoint.declared.suggested_shape = annotated_shape(node, tensor.index);
    if (node.op().starts_with("Placeholder")) {
      endpoint.declared.shape = placeholder_shape(node.definition(), meta_graph_.graph_def());
    }
  }
  return endpoint;
}

std::vector<SelectedGraph::Endpoint> SelectedGraph::signature_endpoints(Side side) const {
  if (signature_ == nullptr) {
    return {};
  }
  std::vector<Endpoint> endpoints;
  for (const auto& [key, info] :
       plain_tensors(side == Side::Input ? signature_->inputs() : signature_->outputs())) {
    const std::optional<SourceTensor> tensor = nodes_.find_tensor(info.name());
    if (!tensor) {
      fail("the signature '{}' refers to '{}', which the model does not have", summary_.signature,
           info.name());
    }
    Endpoint& endpoint = endpoints.emplace_back(graph_endpoint(*tensor, side));
    endpoint.is_in_signature = true;
    if (side == Side::Input) {
      endpoint.declared.aliases = {key, endpoint.declared.name};
    } else {
      endpoint.declared.dtype = to_dtype(info.dtype());
    }
    endpoint.declared.name = key;
    // TensorFlow checks a fed array against the placeholder alone.
    if (!endpoint.declared.shape && info.has_tensor_shape()) {
      endpoint.declared.shape = to_partial_shape(info.tensor_shape());
    }
  }
  // The order of a map in the file is arbitrary.
  std::ranges::sort(endpoints, {},
                    [](const Endpoint& e) -> const std::string& { return e.declared.name; });
  if (side == Side::Output) {
    sort_by_number(endpoints, "output_",
                   [](const auto& output) -> const std::string& { return output.declared.name; });
  }
  return endpoints;
}

SelectedGraph::Endpoint SelectedGraph::named_endpoint(const std::string& name, Side side) const {
  std::vector<std::string> known;
  for (const Endpoint& endpoint : signature_endpoints(side)) {
    if (endpoint.declared.name == name) {
      return endpoint;
    }
    known.push_back(endpoint.declared.name);
  }
  if (const std::optional<SourceTensor> tensor = nodes_.find_tensor(name)) {
    Endpoint endpoint = graph_endpoint(*tensor, side);
    endpoint.declared.name = name;
    return endpoint;
  }
  if (signature_ != nullptr) {
    fail_unknown_name(side == Side::Input ? "input" : "output", name, known);
  }
  for (int node = 0; node < nodes_.size(); ++node) {
    known.push_back(nodes_[node].name());
  }
  fail_unknown_name("tensor", name, known);
}

std::vector<SelectedGraph::Endpoint> SelectedGraph::find_outputs(const Selection& selection) const {
  std::vector<Endpoint> outputs;
  if (!selection.outputs.empty()) {
    for (const std::string& name : selection.outputs) {
      outputs.push_back(named_endpoint(name, Side::Output));
    }
  } else if (signature_ != nullptr) {
    outputs = signature_endpoints(Side::Output);
  } else {
    for (const SourceTensor tensor : infer_outputs(nodes_)) {
      outputs.push_back(graph_endpoint(tensor, Side::Output));
    }
    if (outputs.empty()) {
      fail("no tensor of the graph looks like an output\nhint: name one with --output");
    }
  }
  return outputs;
}

std::vector<SelectedGraph::Endpoint> SelectedGraph::find_feeds(const Selection& selection) const {
  std::map<SourceTensor, Endpoint> others;
  for (const std::string& name : selection.fed) {
    const Endpoint fed = named_endpoint(name, Side::Input);
    others.emplace(fed.tensor, fed);
  }
  // The signature's inputs come first, and then the others in the file's order.
  std::vector<Endpoint> feeds;
  std::set<SourceTensor> taken;
  for (Endpoint& input : signature_endpoints(Side::Input)) {
    const auto fed = others.find(input.tensor);
    const bool is_optional = !selection.feeds_optional_inputs &&
                             nodes_[input.tensor.node].op() == "PlaceholderWithDefault";
    if (fed != others.end()) {
      input.declared.name = fed->second.declared.name;
    }
    if ((fed != others.end() || !is_optional) && taken.insert(input.tensor).second) {
      feeds.push_back(std::move(input));
    } else if (const auto same = std::ranges::find(feeds, input.tensor, &Endpoint::tensor);
               same != feeds.end()) {
      same->declared.aliases.push_back(input.declared.aliases[0]);  // A second key.
    }
  }
  for (int node = 0; node < nodes_.size(); ++node) {
    if (is_placeholder(nodes_[node])) {
      others.emplace(SourceTensor{node, 0}, graph_endpoint({node, 0}, Side::Input));
    }
  }
  for (auto& [tensor, endpoint] : others) {
    if (!taken.contains(tensor)) {
      feeds.push_back(std::move(endpoint));
    }
  }
  return feeds;
}

std::string SelectedGraph::input_name(const std::string& name) const {
  const SourceTensor tensor = named_endpoint(name, Side::Input).tensor;
  for (size_t input = 0; input < input_arguments_.size(); ++input) {
    if (arguments_[input_arguments_[input]] == tensor) {
      return summary_.inputs[input].name;
    }
  }
  return name;
}

}  // namespace kiln::tf

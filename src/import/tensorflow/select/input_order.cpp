#include "import/tensorflow/select/input_order.h"

#include <algorithm>
#include <functional>
#include <map>

#include "import/tensorflow/file/messages.h"
#include "support/numbers.h"

namespace kiln::tf {
namespace {

/// For each tensor that a function takes, whether its author gave it a position.
using Places = std::vector<bool>;

/// A call, with the tensor of the graph behind each of its inputs.
struct Call {
  std::string_view function;
  std::vector<std::optional<SourceTensor>> inputs;
};

void add_places(const proto::StructuredValue& value, Places& places) {
  constexpr int kMostComponents = 64;
  if (value.has_tensor_spec_value() || value.has_bounded_tensor_spec_value()) {
    places.push_back(true);
  }
  const int components = value.type_spec_value().num_flat_components();
  places.insert(places.end(), std::clamp(components, 0, kMostComponents), true);
  for (const auto* sequence : {&value.list_value(), &value.tuple_value()}) {
    for (const proto::StructuredValue& element : sequence->values()) {
      add_places(element, places);
    }
  }
  for (const auto& field : value.named_tuple_value().values()) {
    add_places(field.value(), places);
  }
  const auto first = std::ssize(places);
  int fields_with_tensors = 0;
  for (const auto& field : value.dict_value().fields()) {
    const size_t before = places.size();
    add_places(field.value(), places);
    fields_with_tensors += places.size() > before ? 1 : 0;
  }
  if (fields_with_tensors > 1) {
    std::fill(places.begin() + first, places.end(), false);
  }
}

/// A function's name without the number that tells its traces apart.
std::string_view stem(std::string_view name) {
  return name.substr(0, name.find_last_not_of("0123456789") + 1);
}

/// The object graph describes the function's arguments, or those of another trace of it. Where it
/// does neither, the list of parameters is all that there is to go by.
Places find_places(const proto::SavedObjectGraph& objects, const Call& call) {
  const bool is_described = find_entry(objects.concrete_functions(), call.function) != nullptr;
  Places common(call.inputs.size(), true);
  for (const auto& entry : objects.concrete_functions()) {
    if (is_described ? entry.key() != call.function : stem(entry.key()) != stem(call.function)) {
      continue;
    }
    Places places;
    add_places(entry.value().canonicalized_input_signature(), places);
    if (is_described || places.size() + entry.value().bound_inputs_size() == common.size()) {
      places.resize(common.size());
      std::transform(common.begin(), common.end(), places.begin(), common.begin(),
                     std::logical_and());
    }
  }
  return common;
}

std::optional<Call> as_call(const NodeIndex& nodes, int node) {
  const proto::AttrValue* function = find_entry(nodes[node].attr(), "f");
  if (function == nullptr || !nodes[node].op().ends_with("PartitionedCall")) {
    return std::nullopt;
  }
  Call call{function->func().name()};
  for (const std::string& input : nodes[node].input()) {
    if (!input.starts_with('^')) {
      call.inputs.push_back(nodes.origin_of_input(node, static_cast<int>(call.inputs.size())));
    }
  }
  return call;
}

/// The call that a signature's wrapper makes.
std::optional<Call> unwrap(const Call& wrapper, const Functions& functions) {
  const auto found = functions.find(wrapper.function);
  if (found == functions.end()) {
    return std::nullopt;
  }
  const NodeIndex body(*found->second, functions);
  for (int node = 0; node < body.size(); ++node) {
    if (std::optional<Call> call = as_call(body, node)) {
      for (std::optional<SourceTensor>& input : call->inputs) {
        const bool is_passed = input && input->node == SourceTensor::kArgument &&
                               input->index < std::ssize(wrapper.inputs);
        input = is_passed ? wrapper.inputs[input->index] : std::nullopt;
      }
      return call;
    }
  }
  return std::nullopt;
}

/// The call of the author's function. A model that was loaded and saved again has more wrappers.
std::optional<Call> authors_call(const NodeIndex& nodes, const Functions& functions,
                                 const proto::SignatureDef& signature) {
  constexpr int kMostWrappers = 16;
  std::optional<Call> call;
  for (const auto& output : signature.outputs()) {
    if (const auto tensor = nodes.find_tensor(output.value().name()); tensor && !call) {
      call = as_call(nodes, tensor->node);
    }
  }
  for (int wrappers = 0; call && wrappers < kMostWrappers; ++wrappers) {
    if (!call->function.starts_with("__inference_signature_wrapper")) {
      // A pruned function is a TensorFlow 1 signature that was loaded.
      const bool is_authors = wrappers > 0 && stem(call->function) != "__inference_pruned_";
      return is_authors ? call : std::nullopt;
    }
    call = unwrap(*call, functions);
  }
  return std::nullopt;
}

/// Whether the graph is a function's, whose first result is a node named Identity.
bool is_of_function(const NodeIndex& nodes) {
  const std::optional<int> result = nodes.find_node("Identity");
  return result && nodes.readers()[*result].empty();
}

/// Whether a call takes the placeholders in another order than the file's. An inlined call has
/// left a node Func/CALL/input/_N for each of its inputs.
bool passes_on_reordered(const NodeIndex& nodes) {
  std::map<std::string_view, std::map<int, int>> calls;
  for (int node = 0; node < nodes.size(); ++node) {
    const std::string_view name = nodes[node].name();
    const bool is_inlined = name.starts_with("Func/") && stem(name).ends_with("/input/_");
    const int first = is_inlined ? try_parse<int>(name.substr(stem(name).size())).value_or(0) : 0;
    const int count = is_inlined ? 1 : (as_call(nodes, node) ? nodes[node].input_size() : 0);
    for (int position = 0; position < count; ++position) {
      const std::optional<SourceTensor> input = nodes.input(node, position);
      if (input && nodes[input->node].op() == "Placeholder") {
        calls[is_inlined ? stem(name) : name][first + position] = input->node;
      }
    }
  }
  return std::ranges::any_of(calls, [](const auto& call) {
    return !std::ranges::is_sorted(call.second, {}, &std::pair<const int, int>::second);
  });
}

std::vector<SourceTensor> order_of_placeholders(const NodeIndex& nodes) {
  std::vector<SourceTensor> order;
  bool are_as_traced = true;  // Freezing drops the names that tracing gave them.
  for (int node = 0; node < nodes.size(); ++node) {
    if (nodes[node].op().starts_with("Placeholder")) {
      order.push_back({node, 0});
      are_as_traced =
          are_as_traced && find_entry(nodes[node].attr(), "_user_specified_name") != nullptr;
    }
  }
  if (order.size() > 1 && is_of_function(nodes) && (!are_as_traced || passes_on_reordered(nodes))) {
    return {};
  }
  return order;
}

}  // namespace

std::vector<SourceTensor> recorded_input_order(const proto::MetaGraphDef& meta_graph,
                                               const NodeIndex& nodes, const Functions& functions,
                                               const proto::SignatureDef* signature) {
  if (signature == nullptr && !meta_graph.has_object_graph_def()) {
    return order_of_placeholders(nodes);
  }
  std::vector<SourceTensor> order;
  if (const auto call =
          signature != nullptr ? authors_call(nodes, functions, *signature) : std::nullopt) {
    const Places places = find_places(meta_graph.object_graph_def(), *call);
    for (size_t i = 0; i < places.size(); ++i) {
      if (const std::optional<SourceTensor>& input = call->inputs[i]; input && places[i]) {
        order.push_back(*input);
      }
    }
  }
  return order;
}

}  // namespace kiln::tf

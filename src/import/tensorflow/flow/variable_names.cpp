#include "import/tensorflow/flow/variable_names.h"

#include "import/tensorflow/file/messages.h"

namespace kiln::tf {
namespace {

/// The shared name by which a handle asks for a variable of its own.
constexpr std::string_view kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

std::string text_of(const proto::NodeDef& node, std::string_view attribute) {
  const proto::AttrValue* value = find_entry(node.attr(), attribute);
  return value != nullptr ? value->s() : "";
}

}  // namespace

bool is_variable(const proto::NodeDef& node) {
  return node.op() == "VarHandleOp" || node.op() == "VariableV2" || node.op() == "Variable";
}

VariableNames::VariableNames(const NodeIndex& graph, bool is_from_tensorflow_2)
    : is_from_tensorflow_2_(is_from_tensorflow_2) {
  for (int node = 0; node < graph.size(); ++node) {
    if (is_variable(graph[node])) {
      declare(graph[node], true);
    }
  }
}

const proto::NodeDef& VariableNames::first_declaration(const proto::NodeDef& node,
                                                       const Callers& callers) {
  const proto::NodeDef* own = &node;
  if (!callers.empty() && text_of(node, "shared_name") == kAnonymous) {
    std::shared_ptr<const proto::NodeDef>& copy = copies_[{&node, callers}];
    if (copy == nullptr) {
      copy = std::make_shared<proto::NodeDef>(node);
    }
    own = copy.get();
  }
  return names_.contains(own) ? *own : declare(*own, false);
}

const proto::NodeDef& VariableNames::declare(const proto::NodeDef& node, bool is_in_graph) {
  const bool is_resource = node.op() == "VarHandleOp";
  const std::string container = text_of(node, "container");
  std::string shared = text_of(node, "shared_name");
  if (shared.empty() && !is_resource) {
    shared = node.name();
  }
  std::string name = node.name();
  if (shared != kAnonymous && !(shared.empty() && is_from_tensorflow_2_)) {
    const Key key{is_resource, container == "localhost" ? "" : container, shared};
    if (const auto [first, is_new] = firsts_.try_emplace(key, &node); !is_new) {
      return *first->second;
    }
    if (!is_in_graph) {  // The names of nodes are unique only within a function.
      name = fmt::format("{}:{}", std::get<1>(key), shared);
    }
  }
  if (!taken_.insert(name).second) {
    name = fmt::format("{}#{}", name, names_.size());
  }
  return *names_.emplace(&node, std::move(name)).first->first;
}

}  // namespace kiln::tf

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/ops.h"
#include "graph/state_kind.h"
#include "support/function_ref.h"

namespace kiln {

struct Node;

/// One result of a node. The default value is "none", and tests false.
struct Value {
  Node* node = nullptr;
  int index = 0;

  explicit operator bool() const { return node != nullptr; }
  const Type& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return type().rank(); }
  /// The extent along `axis`, which may be negative. Throws Error if there is no such axis.
  const Dim& dim(int64_t axis) const;
  /// The elements of a constant, else null.
  const Array* constant() const;

  bool operator==(const Value&) const = default;
};

struct ValueHash {
  size_t operator()(const Value& value) const {
    return reinterpret_cast<size_t>(value.node) + value.index;
  }
};

using Values = std::vector<Value>;

/// Nodes in the order in which they run.
struct Region {
  std::vector<std::unique_ptr<Node>> parameters;
  std::vector<std::unique_ptr<Node>> nodes;
  Values results;
};

struct Node {
  Node(Op op, Values inputs, std::string name);
  ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  Op op;
  Values inputs;
  /// The types of the results.
  std::vector<Type> types;
  /// The symbols that get their values when this node runs.
  std::vector<Dim> symbols;
  std::vector<Region> regions;
  /// The source node that this came from.
  std::string name;

  template <typename T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
  template <typename T>
  bool is() const {
    return std::holds_alternative<T>(op);
  }
  Value result(int index = 0) const { return {const_cast<Node*>(this), index}; }
  Values results() const;
};

/// A tensor that keeps its value from one run of a session to the next.
struct State {
  std::string name;
  Array initial;
  StateKind kind = StateKind::Variable;
};

/// A whole model. Its inputs are the body's parameters, which carry their names, and its outputs
/// are the body's results.
struct Graph {
  Region body;
  std::vector<std::string> output_names;
  std::vector<State> states;
  int symbol_count = 0;
};

/// Whether the node is one of Unary, Binary, Compare, Select, Cast and Lookup.
bool is_elementwise(const Node& node);

/// Whether the node, or one within its regions, writes state or asserts.
bool has_effects(const Node& node);

/// Visits every node, parameters included, each before the nodes of its regions.
void for_each_node(const Region& region, FunctionRef<void(Node&)> visit);

/// Visits every dim in the node's attributes and in the types of its results.
void for_each_dim(const Node& node, FunctionRef<void(const Dim&)> visit);

}  // namespace kiln

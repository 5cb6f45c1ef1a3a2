#pragma once

#include <compare>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace kiln::tf {

namespace proto {
class FunctionDef;
class GraphDef;
class NodeDef;
}  // namespace proto

/// One output of a node, which is given by its position in the file. In a function, it may also be
/// an argument: then `node` is `kArgument`.
struct SourceTensor {
  static constexpr int kArgument = -1;
  int node = 0;
  int index = 0;
  auto operator<=>(const SourceTensor&) const = default;
};

using Functions = std::unordered_map<std::string_view, const proto::FunctionDef*>;

/// The functions of a graph's library, by name.
Functions index_functions(const proto::GraphDef& graph);

/// The nodes of a graph or of a function, by name. The messages must outlive it.
class NodeIndex {
 public:
  explicit NodeIndex(const proto::GraphDef& graph);
  NodeIndex(const proto::FunctionDef& function, const Functions& functions);

  bool is_function() const { return functions_ != nullptr; }
  int size() const { return static_cast<int>(nodes_.size()); }
  const proto::NodeDef& operator[](int node) const { return *nodes_[node]; }

  std::optional<int> find_node(std::string_view name) const;

  /// Resolves `node` or `node:index`; in a function, `argument` or `node:output_argument:index`.
  std::optional<SourceTensor> find_tensor(std::string_view name) const;

  /// The tensor that is input `position` of a node, if it has that data input.
  std::optional<SourceTensor> input(int node, int position) const;

  /// The same, looking through Identity nodes.
  std::optional<SourceTensor> origin_of_input(int node, int position) const;

  /// For each node, those that read it or wait for it.
  std::vector<std::vector<int>> readers() const;

 private:
  void add(const proto::NodeDef& node);
  std::optional<int> first_of_output_argument(const proto::NodeDef& node,
                                              std::string_view argument) const;

  std::vector<const proto::NodeDef*> nodes_;
  std::unordered_map<std::string_view, int> positions_;
  std::unordered_map<std::string_view, int> arguments_;
  /// Null for a graph.
  const Functions* functions_ = nullptr;
};

/// For each node, whether it is one of `starts` or `edges` lead to it from one.
std::vector<bool> reachable(const std::vector<std::vector<int>>& edges, std::vector<int> starts);

}  // namespace kiln::tf

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/builder.h"

namespace kiln::tf {

namespace proto {
class NodeDef;
}  // namespace proto

/// A shape as a file declares it: nothing for an unknown rank, and -1 for an open extent.
using PartialShape = std::optional<std::vector<int64_t>>;

/// One node of a TensorFlow graph, with its inputs already imported.
///
/// TensorFlow 2 leaves out attributes that have their default value, so give the op's default as
/// `fallback` wherever it has one. Without a fallback, a missing attribute is an Error, as is one
/// of the wrong kind.
class SourceNode {
 public:
  /// `definition` must outlive the node.
  explicit SourceNode(const proto::NodeDef& definition, Values inputs = {})
      : definition_(&definition), inputs_(std::move(inputs)) {}

  const std::string& name() const;
  const std::string& op() const;

  int input_count() const { return static_cast<int>(inputs_.size()); }
  /// A negative index counts from the end. Throws Error if there is no such input.
  Value input(int64_t index) const;
  const Values& inputs() const { return inputs_; }
  /// `count` inputs from `first` on. Throws Error if there are not so many.
  Values inputs(int64_t first, int64_t count) const;

  bool has(std::string_view attribute) const;

  int64_t integer(std::string_view attribute, std::optional<int64_t> fallback = {}) const;
  float real(std::string_view attribute, std::optional<float> fallback = {}) const;
  bool flag(std::string_view attribute, std::optional<bool> fallback = {}) const;
  std::string text(std::string_view attribute, std::optional<std::string_view> fallback = {}) const;
  /// A quantised type, such as quint8, reads as the integer type that stores it.
  DType dtype(std::string_view attribute, std::optional<DType> fallback = {}) const;
  /// A missing shape is one of unknown rank.
  PartialShape shape(std::string_view attribute) const;
  Array tensor(std::string_view attribute) const;
  /// The name of a function in the graph's library.
  const std::string& function(std::string_view attribute) const;

  /// A missing list reads as `fallback`, or as empty.
  std::vector<int64_t> integers(std::string_view attribute,
                                std::vector<int64_t> fallback = {}) const;
  std::vector<float> reals(std::string_view attribute) const;
  std::vector<std::string> texts(std::string_view attribute) const;
  std::vector<DType> dtypes(std::string_view attribute) const;
  std::vector<PartialShape> shapes(std::string_view attribute) const;
  std::vector<std::string> functions(std::string_view attribute) const;

  const proto::NodeDef& definition() const { return *definition_; }

 private:
  const proto::NodeDef* definition_;
  Values inputs_;
};

}  // namespace kiln::tf

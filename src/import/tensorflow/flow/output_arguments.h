#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "import/tensorflow/file/source_node.h"

namespace kiln::tf {

/// A named run of a node's outputs.
struct OutputArgument {
  std::string_view name;
  int first;
  int count;
};

/// The output arguments that the op's row declares: none for most ops with one, or without a row.
std::vector<OutputArgument> output_arguments(const SourceNode& node);

/// How many outputs the node has, if its row tells.
std::optional<int> output_count(const SourceNode& node);

}  // namespace kiln::tf

#include "import/tensorflow/flow/output_arguments.h"

#include <algorithm>

#include "import/tensorflow/file/messages.h"
#include "import/tensorflow/flow/structure_table.h"
#include "import/tensorflow/flow/words.h"
#include "import/tensorflow/ops/op_table.h"

namespace kiln::tf {
namespace {

/// The length of a list of outputs, which an attribute gives as a number or as a list of types.
int list_length(const SourceNode& node, std::string_view attribute) {
  constexpr int64_t kLongest = 1'000'000;
  const proto::AttrValue* value = find_entry(node.definition().attr(), attribute);
  if (value == nullptr) {
    return 0;
  }
  return value->has_list() ? value->list().type_size()
                           : static_cast<int>(std::clamp<int64_t>(value->i(), 0, kLongest));
}

}  // namespace

std::vector<OutputArgument> output_arguments(const SourceNode& node) {
  std::string_view declaration;
  if (const StructureRow* structure = find_structure_row(node.op())) {
    declaration = structure->outputs;
  } else if (const OpRow* row = find_op_row(node.op())) {
    declaration = row->outputs;
  }
  std::vector<OutputArgument> arguments;
  int first = 0;
  while (!declaration.empty()) {
    std::string_view attribute = take_word(declaration, ' ');
    const std::string_view name = take_word(attribute, '*');
    const int count = attribute.empty() ? 1 : list_length(node, attribute);
    arguments.push_back({name, first, count});
    first += count;
  }
  return arguments;
}

std::optional<int> output_count(const SourceNode& node) {
  const std::vector<OutputArgument> arguments = output_arguments(node);
  if (!arguments.empty()) {
    return arguments.back().first + arguments.back().count;
  }
  const bool has_row =
      find_structure_row(node.op()) != nullptr || find_op_row(node.op()) != nullptr;
  return has_row ? std::optional(1) : std::nullopt;
}

}  // namespace kiln::tf

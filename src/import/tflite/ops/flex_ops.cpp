// A Flex op is a TensorFlow node, and goes through the TensorFlow importer.

#include "import/tensorflow/lone_node.h"
#include "import/tflite/file/custom_options.h"
#include "import/tflite/ops/op_table.h"

namespace kiln::tflite {
namespace {

Values import_tensor_op(Builder& b, const SourceOp& source) {
  Values inputs = source.inputs();
  for (Value& input : inputs) {
    input = b.with_quantization(input, nullptr);
  }
  return tf::import_node(b, flex_node(source.custom_options()), std::move(inputs));
}

Items import_list_op(Builder& b, const SourceOp& source) {
  return tf::import_list_node(b, flex_node(source.custom_options()),
                              without_quantization(b, source.items()));
}

}  // namespace

const OpRow* find_flex_row(std::string_view op) {
  static const OpRow tensor_row{"Flex", import_tensor_op};
  static const OpRow list_row{"Flex", import_list_op};
  if (tf::is_list_op(op)) {
    return &list_row;
  }
  return tf::is_tensor_op(op) ? &tensor_row : nullptr;
}

}  // namespace kiln::tflite

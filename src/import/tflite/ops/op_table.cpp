#include "import/tflite/ops/op_table.h"

#include <algorithm>
#include <map>

#include "import/tflite/tflite_source.h"

namespace kiln::tflite {
namespace {

using OpTable = std::map<std::string_view, OpRow>;

OpTable make_table(std::initializer_list<OpRows> families) {
  OpTable table;
  for (const OpRows& family : families) {
    for (const OpRow& row : family) {
      expect(table.emplace(row.op, row).second, "two rows import one op");
    }
  }
  return table;
}

const OpTable& builtin_table() {
  static const OpTable table =
      make_table({activation_ops(),  arithmetic_ops(), control_flow_ops(),  conversion_ops(),
                  convolution_ops(), dense_ops(),      detection_ops(),     indexing_ops(),
                  lstm_ops(),        math_ops(),       normalization_ops(), pooling_ops(),
                  random_ops(),      reduction_ops(),  resize_ops(),        rnn_ops(),
                  shape_ops(),       signal_ops(),     stablehlo_ops(),     table_ops()});
  return table;
}

const OpTable& custom_table() {
  static const OpTable table =
      make_table({custom_detection_ops(), custom_signal_ops(), mediapipe_ops()});
  return table;
}

}  // namespace

Items OpRow::import(Builder& b, const SourceOp& source) const {
  if (const auto* one = std::get_if<OneResult>(&function)) {
    return {(*one)(b, source)};
  }
  if (const auto* many = std::get_if<ManyResults>(&function)) {
    const Values results = (*many)(b, source);
    return {results.begin(), results.end()};
  }
  return std::get<AnyResults>(function)(b, source);
}

const OpRow* find_op_row(const Operator& source) {
  if (constexpr std::string_view kFlex = "Flex"; source.is_custom && source.op.starts_with(kFlex)) {
    return find_flex_row(source.op.substr(kFlex.size()));
  }
  const OpTable& table = source.is_custom ? custom_table() : builtin_table();
  const auto found = table.find(source.op);
  return found == table.end() ? nullptr : &found->second;
}

std::vector<std::string> supported_ops() {
  std::vector<std::string> ops;
  for (const OpTable* table : {&builtin_table(), &custom_table()}) {
    for (const auto& [op, row] : *table) {
      ops.emplace_back(op);
    }
  }
  std::ranges::sort(ops);
  return ops;
}

}  // namespace kiln::tflite

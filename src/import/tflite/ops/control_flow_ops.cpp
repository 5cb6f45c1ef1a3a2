// Ops that call subgraphs, and those on resource variables.

#include <algorithm>

#include "compose/flow/control_flow.h"
#include "import/tflite/file/tensors.h"
#include "import/tflite/flow/importer.h"
#include "import/tflite/flow/real_form.h"
#include "import/tflite/ops/op_table.h"

namespace kiln::tflite {
namespace {

/// One item for each of the op's outputs, in that output's encoding. TFLite copies the bytes.
Items as_outputs(Builder& b, const SourceOp& source, Items items) {
  const size_t count = source.repeats_faults() ? 0 : source.output_count();
  for (size_t i = 0; i < std::min(items.size(), count); ++i) {
    if (const auto* value = std::get_if<Value>(&items[i]); value && is_quantized(*value)) {
      items[i] = reencoded(b, items[i], source.output_tensor(i));
    }
  }
  return items;
}

Items import_composite(Builder& b, const SourceOp& source) {
  return as_outputs(b, source, source.importer().call(source.callee(0), source.items()));
}

Items import_if(Builder& b, const SourceOp& source) {
  const Value condition = b.reshape(source.input(0), {});
  const Items arguments(source.items().begin() + 1, source.items().end());
  const auto branch = [&](size_t index) {
    Items results = source.importer().call(source.callee(index), arguments);
    if (std::ssize(results) != source.output_count()) {
      fail("a branch gives {} results, not {}", results.size(), source.output_count());
    }
    return without_quantization(b, as_outputs(b, source, std::move(results)));
  };
  return build_if(b, condition, [&] { return branch(0); }, [&] { return branch(1); });
}

/// The positions of the values that a loop's body changes. The others, such as weights and
/// variables' handles, are not carried, so constants among them stay constant.
std::vector<size_t> changed_positions(const Subgraph& body, size_t count) {
  if (body.inputs.size() != count || body.outputs.size() != count) {
    fail("the loop has {} values, but its body takes {} and gives {}", count, body.inputs.size(),
         body.outputs.size());
  }
  std::vector<size_t> positions;
  for (size_t position = 0; position < count; ++position) {
    const int32_t input = body.inputs[position];
    if (input != body.outputs[position] && body.tensors[input].type != ElementType::Resource) {
      positions.push_back(position);
    }
  }
  return positions;
}

Items import_while(Builder& b, const SourceOp& source) {
  Importer& importer = source.importer();
  const Items initial = as_outputs(b, source, source.items());
  const std::vector<size_t> changed =
      changed_positions(importer.model().subgraphs[source.callee(1)], initial.size());
  const auto carried_of = [&](const Items& all) {
    Items carried;
    for (const size_t position : changed) {
      carried.push_back(all[position]);
    }
    return without_quantization(b, carried);
  };
  const auto all_of = [&](const Items& carried) {
    Items all = initial;
    for (size_t i = 0; i < changed.size(); ++i) {
      all[changed[i]] = carried[i];
      const auto* first = std::get_if<Value>(&initial[changed[i]]);
      const auto* value = std::get_if<Value>(&carried[i]);
      if (first != nullptr && value != nullptr && is_quantized(*first)) {
        all[changed[i]] = b.with_quantization(*value, first->type().quantization);
      }
    }
    return all;
  };
  const auto condition = [&](const Items& carried) {
    const Items results = importer.call(source.callee(0), all_of(carried));
    if (results.size() != 1) {
      fail("the loop's condition gives {} values, not one", results.size());
    }
    return to_tensor(results[0], "the condition");
  };
  const auto body = [&](const Items& carried) {
    return carried_of(as_outputs(b, source, importer.call(source.callee(1), all_of(carried))));
  };
  return all_of(build_while(b, carried_of(initial), condition, body));
}

Values import_call_once(Builder& /*b*/, const SourceOp& source) {
  source.importer().initialize(source.callee(0));
  return {};
}

Value import_var_handle(Builder& /*b*/, const SourceOp& source) {
  source.importer().initialize_as_signatures_do();
  return source.importer().variables().handle(source.options());
}

/// The tensor whose encoding the variable keeps. Null where stored values are copied as they are.
const Tensor* encoding_of_variable(const SourceOp& source) {
  const Tensor* tensor = source.importer().variables().first_reading(source.input(0));
  return tensor != nullptr && quantization_of(*tensor) && !source.repeats_faults() ? tensor
                                                                                   : nullptr;
}

Value import_read_variable(Builder& b, const SourceOp& source) {
  const Value stored = source.importer().variables().read(source.input(0), source.output_tensor());
  const Tensor* kept = encoding_of_variable(source);
  if (kept == nullptr || dtype_of(*kept) != stored.dtype()) {
    return stored;
  }
  const Value value = b.with_quantization(stored, quantization_of(*kept));
  return std::get<Value>(reencoded(b, value, source.output_tensor()));
}

Values import_assign_variable(Builder& b, const SourceOp& source) {
  const Tensor* kept = encoding_of_variable(source);
  const Value value = source.input(1);
  source.importer().variables().assign(
      source.input(0), kept != nullptr ? std::get<Value>(reencoded(b, value, *kept)) : value);
  return {};
}

}  // namespace

OpRows control_flow_ops() {
  return {
      {"ASSIGN_VARIABLE", import_assign_variable},
      {"CALL_ONCE", import_call_once},
      {"IF", import_if},
      {"READ_VARIABLE", import_read_variable},
      {"STABLEHLO_COMPOSITE", import_composite},
      {"VAR_HANDLE", import_var_handle},
      {"WHILE", import_while},
  };
}

}  // namespace kiln::tflite

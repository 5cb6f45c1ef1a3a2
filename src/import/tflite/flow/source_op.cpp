#include "import/tflite/flow/source_op.h"

#include <algorithm>

#include "import/tflite/file/tensors.h"
#include "import/tflite/flow/importer.h"

namespace kiln::tflite {

Value SourceOp::input(size_t index) const {
  const Value value = optional_input(index);
  if (!value) {
    fail("input {} is missing", index);
  }
  return value;
}

Value SourceOp::input(size_t index, int rank) const {
  const Value value = input(index);
  if (value.rank() != rank) {
    fail("input {} must have rank {}, but is {}", index, rank, value.type().to_string());
  }
  return value;
}

Value SourceOp::optional_input(size_t index) const {
  if (index >= inputs_.size() || !is_set(inputs_[index])) {
    return {};
  }
  return to_tensor(inputs_[index], "an input");
}

Values SourceOp::inputs() const {
  Values all;
  for (size_t index = 0; index < inputs_.size(); ++index) {
    all.push_back(input(index));
  }
  return all;
}

const Items& SourceOp::items() const {
  if (const auto absent = std::ranges::find_if_not(inputs_, is_set); absent != inputs_.end()) {
    fail("input {} is missing", absent - inputs_.begin());
  }
  return inputs_;
}

const Tensor& SourceOp::input_tensor(size_t index) const {
  if (!optional_input(index)) {
    fail("input {} is missing", index);
  }
  return subgraph_->tensors[source_->inputs[index]];
}

const Tensor& SourceOp::output_tensor(size_t index) const {
  if (index >= source_->outputs.size() || source_->outputs[index] == kAbsent) {
    fail("output {} is missing", index);
  }
  return subgraph_->tensors[source_->outputs[index]];
}

DType SourceOp::output_dtype(size_t index) const {
  return dtype_of(output_tensor(index));
}

Encoding SourceOp::declared_encoding(size_t index) const {
  const Encoding encoding = stored_encoding(output_tensor(index));
  if (encoding.scale == 0) {
    fail("the output has a scale of zero");
  }
  return encoding;
}

Encoding SourceOp::output_encoding() const {
  return limited_by(declared_encoding(), options().activation);
}

Encoding SourceOp::intermediate_encoding(size_t index) const {
  if (index >= intermediate_count()) {
    fail("intermediate tensor {} is missing", index);
  }
  // Converters leave these tensors their float type, and only add the scales.
  Tensor tensor = subgraph_->tensors[source_->intermediates[index]];
  tensor.type = ElementType::Int16;
  return stored_encoding(tensor);
}

bool SourceOp::exact() const {
  return importer_->fidelity().exact;
}

bool SourceOp::repeats_faults() const {
  return importer_->fidelity().repeats_faults;
}

Activation SourceOp::activation() const {
  return is_clamp(options().activation) || !repeats_faults() ? options().activation
                                                             : Activation::None;
}

void SourceOp::update(size_t input, Value value) const {
  if (const Tensor& tensor = input_tensor(input); tensor.is_variable) {
    importer_->variables().write(tensor, value);
  }
}

int32_t SourceOp::callee(size_t index) const {
  if (index >= options().subgraphs.size()) {
    fail("the options name no subgraph to call");
  }
  return options().subgraphs[index];
}

}  // namespace kiln::tflite

#pragma once

// The float file that is quantised, with one numbering for the tensors of all its subgraphs.

#include <span>
#include <string>
#include <vector>

#include "tools/quantize/network/op_traits.h"

namespace kiln::quantizer {

using emit_tflite::File;
using emit_tflite::TensorRecord;
using Role = OpTraits::Role;

struct Step {
  int subgraph;
  OpTraits traits;
  emit_tflite::OperatorOptions options;
  std::vector<int> inputs;
  std::vector<int> outputs;
  /// Those of the inputs that hold real numbers as data.
  std::vector<int> data;

  Builtin code() const { return traits.code; }
  Role role() const { return traits.role; }
};

class Network {
 public:
  explicit Network(File file);

  const File& file() const { return file_; }
  /// In the order of the subgraphs and their operators.
  const std::vector<Step>& steps() const { return steps_; }

  int tensor_count() const { return starts_.back(); }
  int number(int subgraph, int32_t index) const { return starts_[subgraph] + index; }
  std::vector<int> numbers(int subgraph, const std::vector<int32_t>& indices) const;
  const TensorRecord& tensor(int number) const { return *tensors_[number]; }

  /// Whether it holds Float32 numbers that ops hand on.
  bool is_real(int tensor) const;
  bool is_constant(int tensor) const { return tensors_[tensor]->constant >= 0; }
  /// The extent of its last axis, or 1 if that is open or missing.
  int64_t channels(int tensor) const;
  /// With 1 for each open extent.
  int64_t size(int tensor) const;

  /// Steps by their places. An input of a subgraph has no writer, which is -1.
  int writer(int tensor) const { return writers_[tensor]; }
  const std::vector<int>& readers(int tensor) const { return readers_[tensor]; }
  /// Whether it is an output of its subgraph.
  bool is_output(int tensor) const { return are_outputs_[tensor]; }
  bool is_signature(int subgraph) const;
  /// Whether a run depends on those before it.
  bool has_state() const;

  std::span<const float> values(int constant) const;
  void set_values(int constant, std::span<const float> values);

 private:
  void add_step(int subgraph, const emit_tflite::Operator& op);

  File file_;
  std::vector<int> starts_;
  std::vector<TensorRecord*> tensors_;
  std::vector<Step> steps_;
  std::vector<int> writers_;
  std::vector<std::vector<int>> readers_;
  std::vector<bool> are_outputs_;
};

}  // namespace kiln::quantizer

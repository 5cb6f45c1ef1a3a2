#pragma once

#include <string>
#include <vector>

#include "import/common/source.h"
#include "import/tflite/file/model.h"

namespace kiln::tflite {

/// The part of one subgraph that computes some of its tensors from others.
struct Part {
  int32_t subgraph = 0;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
  /// In running order: those that the outputs need, and those that may assign a variable.
  std::vector<int32_t> operators;
  /// For each input, whether anything reads it.
  std::vector<bool> is_read;
};

Part prune(const Model& model, int32_t subgraph, std::vector<int32_t> inputs,
           std::vector<int32_t> outputs);

/// The part between a subgraph's own inputs and outputs.
Part prune_whole(const Model& model, int32_t subgraph);

/// What stands for an operator in messages: its first output's name, or else its position.
std::string operator_name(const Subgraph& subgraph, int32_t position);

/// The ops of the part, and of every subgraph that it may call.
std::vector<OpUse> count_ops(const Model& model, const Part& part);

}  // namespace kiln::tflite

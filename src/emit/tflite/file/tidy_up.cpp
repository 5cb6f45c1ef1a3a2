#include "emit/tflite/file/tidy_up.h"

#include <algorithm>
#include <cstring>
#include <optional>

namespace kiln::emit_tflite {
namespace {

constexpr int kBiasInput = 2;

/// A WHERE decides when the operators after it are prepared, and a GATHER_ND is a check.
bool may_have_effects(const Operator& op) {
  return op.outputs.empty() || op.code == Builtin::IF || op.code == Builtin::WHILE ||
         op.code == Builtin::WHERE || op.code == Builtin::GATHER_ND;
}

bool is_layer(Builtin code) {
  return code == Builtin::CONV_2D || code == Builtin::DEPTHWISE_CONV_2D ||
         code == Builtin::CONV_3D || code == Builtin::FULLY_CONNECTED;
}

bool takes_activation(Builtin code) {
  return is_layer(code) || code == Builtin::ADD || code == Builtin::SUB || code == Builtin::MUL ||
         code == Builtin::DIV || code == Builtin::MAX_POOL_2D || code == Builtin::AVERAGE_POOL_2D;
}

std::optional<Activation> as_activation(Builtin code) {
  switch (code) {
    case Builtin::RELU:
      return Activation::Relu;
    case Builtin::RELU6:
      return Activation::Relu6;
    case Builtin::RELU_N1_TO_1:
      return Activation::ReluN1To1;
    default:
      return std::nullopt;
  }
}

/// Returns how many operands and outputs then read each tensor.
std::vector<int> remove_dead_operators(Subgraph& subgraph) {
  std::vector<int> uses(subgraph.tensors.size());
  for (const int32_t output : subgraph.outputs) {
    ++uses[output];
  }
  std::vector<Operator> kept;
  for (size_t i = subgraph.operators.size(); i-- > 0;) {
    Operator& op = subgraph.operators[i];
    const auto is_used = [&](int32_t tensor) { return uses[tensor] > 0; };
    if (may_have_effects(op) || std::ranges::any_of(op.outputs, is_used)) {
      for (const int32_t input : op.inputs) {
        ++uses[input];
      }
      kept.push_back(std::move(op));
    }
  }
  std::ranges::reverse(kept);
  subgraph.operators = std::move(kept);
  return uses;
}

void remove_dead_tensors(Subgraph& subgraph) {
  std::vector<int32_t> new_index(subgraph.tensors.size(), -1);
  std::vector<TensorRecord> kept;
  const auto renumber = [&](std::vector<int32_t>& tensors) {
    for (int32_t& tensor : tensors) {
      if (new_index[tensor] < 0) {
        new_index[tensor] = static_cast<int32_t>(kept.size());
        kept.push_back(std::move(subgraph.tensors[tensor]));
      }
      tensor = new_index[tensor];
    }
  };
  renumber(subgraph.inputs);
  for (Operator& op : subgraph.operators) {
    renumber(op.inputs);
    renumber(op.outputs);
  }
  renumber(subgraph.outputs);
  subgraph.tensors = std::move(kept);
}

class Fuser {
 public:
  Fuser(File& file, Subgraph& subgraph)
      : file_(file),
        subgraph_(subgraph),
        uses_(remove_dead_operators(subgraph)),
        producers_(subgraph.tensors.size(), -1) {}

  void run() {
    for (Operator& op : subgraph_.operators) {
      const std::optional<int32_t> replaced = fuse(op);
      const int producer = replaced ? producers_[*replaced] : static_cast<int>(kept_.size());
      for (const int32_t output : op.outputs) {
        producers_[output] = producer;
      }
      if (replaced) {
        kept_[producer].outputs = op.outputs;
      } else {
        kept_.push_back(std::move(op));
      }
    }
    subgraph_.operators = std::move(kept_);
  }

 private:
  /// The operator without an activation that computes the elements of `tensor` for one reader.
  Operator* private_source(int32_t tensor) {
    while (uses_[tensor] == 1 && producers_[tensor] >= 0) {
      Operator& op = kept_[producers_[tensor]];
      if (op.code != Builtin::RESHAPE) {
        return op.options.activation == Activation::None ? &op : nullptr;
      }
      tensor = op.inputs[0];
    }
    return nullptr;
  }

  template <typename T>
  T element(const TensorRecord& constant, int64_t index) const {
    T value{};
    std::memcpy(&value, file_.constants[constant.constant].data() + (index * sizeof(T)), sizeof(T));
    return value;
  }

  bool is_zero(int32_t tensor) const {
    const int constant = subgraph_.tensors[tensor].constant;
    if (constant < 0) {
      return false;
    }
    const Array& array = file_.constants[constant];
    return std::all_of(array.data(), array.data() + array.byte_size(),
                       [](std::byte byte) { return byte == std::byte{0}; });
  }

  bool fuse_bias(const Operator& add, int32_t sums, int32_t addend) {
    Operator* layer = private_source(sums);
    if (layer == nullptr || !is_layer(layer->code) || !is_zero(layer->inputs[kBiasInput])) {
      return false;
    }
    TensorRecord bias = subgraph_.tensors[addend];
    const Shape& shape = subgraph_.tensors[sums].shape;
    const Dim channels = subgraph_.tensors[layer->outputs[0]].shape.back();
    if (bias.constant < 0 || !channels.is_constant() ||
        shape != subgraph_.tensors[add.outputs[0]].shape) {
      return false;
    }
    if (product(bias.shape) == 1) {
      Array repeated(DType::Float32, {channels.value()});
      std::ranges::fill(repeated.values<float>(), element<float>(bias, 0));
      bias.constant = static_cast<int>(file_.constants.size());
      file_.constants.push_back(std::move(repeated));
    } else if (product(bias.shape) != channels || bias.shape.back() != channels) {
      return false;
    }
    bias.shape = {channels};
    layer->inputs[kBiasInput] = static_cast<int32_t>(subgraph_.tensors.size());
    subgraph_.tensors.push_back(std::move(bias));
    return true;
  }

  /// Lets a reduction drop its axes where a reshape would.
  bool fuse_squeeze(const Operator& reshape) {
    const int32_t reduced = reshape.inputs[0];
    Operator* source = private_source(reduced);
    if (source == nullptr || source->outputs[0] != reduced || !source->options.keep_dims ||
        is_layer(source->code)) {
      return false;
    }
    Shape shape = subgraph_.tensors[reduced].shape;
    const TensorRecord& axes = subgraph_.tensors[source->inputs[1]];
    for (int64_t i = axes.shape[0].value(); i-- > 0;) {
      shape.erase(shape.begin() + element<int32_t>(axes, i));
    }
    source->options.keep_dims = shape != subgraph_.tensors[reshape.outputs[0]].shape;
    return !source->options.keep_dims;
  }

  /// If an earlier operator now does the work of `op`, the input that has become its result.
  std::optional<int32_t> fuse(const Operator& op) {
    if (const std::optional<Activation> activation = as_activation(op.code)) {
      Operator* source = private_source(op.inputs[0]);
      if (source != nullptr && takes_activation(source->code)) {
        source->options.activation = *activation;
        return op.inputs[0];
      }
    }
    if ((op.code == Builtin::RESHAPE || op.code == Builtin::SQUEEZE) && fuse_squeeze(op)) {
      return op.inputs[0];
    }
    for (int side = 0; side < 2 && op.code == Builtin::ADD; ++side) {
      if (fuse_bias(op, op.inputs[side], op.inputs[1 - side])) {
        return op.inputs[side];
      }
    }
    return std::nullopt;
  }

  File& file_;
  Subgraph& subgraph_;
  std::vector<int> uses_;
  /// For each tensor, where `kept_` has the operator that writes it, or -1.
  std::vector<int> producers_;
  std::vector<Operator> kept_;
};

}  // namespace

void tidy_up(File& file) {
  for (Subgraph& subgraph : file.subgraphs) {
    Fuser(file, subgraph).run();
    remove_dead_tensors(subgraph);
  }
}

}  // namespace kiln::emit_tflite

#include "tools/quantize/calibrate/observe.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "kiln/session.h"
#include "support/error.h"
#include "support/interrupt.h"
#include "tools/quantize/file_model.h"

namespace kiln::quantizer {
namespace {

using emit_tflite::Operator;
using emit_tflite::Subgraph;

bool is_plain(const Operator& op) {
  constexpr std::array kOthers{
      Builtin::IF,         Builtin::WHILE,         Builtin::CALL_ONCE,
      Builtin::VAR_HANDLE, Builtin::READ_VARIABLE, Builtin::ASSIGN_VARIABLE};
  return std::ranges::count(kOthers, op.code) == 0;
}

/// Operators that follow each other, as a model.
struct Stretch {
  Session session;
  /// By the names that they have there, the tensors' places in the subgraph.
  std::vector<std::pair<std::string, int32_t>> inputs;
  std::vector<int32_t> outputs;
};

Stretch compile_stretch(const File& whole, const Subgraph& source, std::span<const Operator> ops,
                        const Model& like) {
  File file{.subgraphs = {{.operators = {ops.begin(), ops.end()}}}, .constants = whole.constants};
  Subgraph& part = file.subgraphs[0];
  std::map<int32_t, int32_t> places;
  std::vector<std::pair<std::string, int32_t>> inputs;
  std::vector<int32_t> outputs;
  const auto place = [&](int32_t& tensor) {
    const auto [entry, is_new] = places.try_emplace(tensor, part.tensors.size());
    if (is_new) {
      part.tensors.push_back(source.tensors[tensor]);
      part.tensors.back().name = fmt::format("{} {}", part.tensors.back().name, tensor);
    }
    tensor = entry->second;
    return is_new;
  };
  for (Operator& op : part.operators) {
    for (int32_t& input : op.inputs) {
      const int32_t original = input;
      if (place(input) && part.tensors[input].constant < 0 && !part.tensors[input].is_recurrent) {
        part.inputs.push_back(input);
        inputs.emplace_back(part.tensors[input].name, original);
      }
    }
    for (int32_t& output : op.outputs) {
      outputs.push_back(output);
      place(output);
      part.outputs.push_back(output);
    }
  }
  return {Session(model_of_file(file, like)), std::move(inputs), std::move(outputs)};
}

class Observer {
 public:
  Observer(const Network& network, const Model& like, Look look)
      : network_(network), like_(like), look_(look), values_(network.tensor_count()) {}

  std::vector<Array> run(int index, const std::vector<Array>& arguments) {
    const Subgraph& subgraph = network_.file().subgraphs[index];
    set(index, subgraph.inputs, arguments);
    for (auto op = subgraph.operators.begin(); op != subgraph.operators.end();) {
      const auto end = std::find_if_not(op, subgraph.operators.end(), is_plain);
      if (op == end) {
        follow(index, *op++);
      } else {
        run_stretch(index, {std::exchange(op, end), end});
      }
    }
    look_(index, values_);
    return get(index, subgraph.outputs);
  }

 private:
  Array get(int subgraph, int32_t index) const {
    const int number = network_.number(subgraph, index);
    const TensorRecord& tensor = network_.tensor(number);
    return tensor.constant < 0 ? values_[number]
                               : Array::copy(tensor.dtype, static_extents(tensor.shape),
                                             network_.file().constants[tensor.constant].data());
  }

  std::vector<Array> get(int subgraph, std::span<const int32_t> indices) const {
    std::vector<Array> arrays;
    for (const int32_t index : indices) {
      arrays.push_back(get(subgraph, index));
    }
    return arrays;
  }

  void set(int subgraph, const std::vector<int32_t>& indices, const std::vector<Array>& arrays) {
    for (size_t i = 0; i < indices.size(); ++i) {
      values_[network_.number(subgraph, indices[i])] = arrays.at(i);
    }
  }

  void run_stretch(int subgraph, std::span<const Operator> ops) {
    if (!stretches_.contains(ops.data())) {
      const File& file = network_.file();
      stretches_.emplace(ops.data(), compile_stretch(file, file.subgraphs[subgraph], ops, like_));
    }
    Stretch& stretch = stretches_.at(ops.data());
    NamedArrays inputs;
    for (const auto& [name, index] : stretch.inputs) {
      inputs.push_back({name, get(subgraph, index)});
    }
    // The last results go first, so that their memory serves again.
    set(subgraph, stretch.outputs, std::vector<Array>(stretch.outputs.size()));
    NamedArrays results = stretch.session.run_named(inputs);
    for (size_t i = 0; i < results.size(); ++i) {
      values_[network_.number(subgraph, stretch.outputs[i])] = std::move(results[i].array);
    }
  }

  Array& variable(int subgraph, const Operator& access) {
    const int handle = network_.number(subgraph, access.inputs[0]);
    return variables_[network_.steps()[network_.writer(handle)].options.variable];
  }

  void follow(int subgraph, const Operator& op) {
    const auto [first, second] = op.options.subgraphs;
    if (op.code == Builtin::IF) {
      const bool holds = get(subgraph, op.inputs[0]).integer_at(0) != 0;
      set(subgraph, op.outputs,
          run(holds ? first : second, get(subgraph, std::span(op.inputs).subspan(1))));
    } else if (op.code == Builtin::WHILE) {
      std::vector<Array> carried = get(subgraph, op.inputs);
      while (run(first, carried)[0].integer_at(0) != 0) {
        stop_if_interrupted();
        carried = run(second, carried);
      }
      set(subgraph, op.outputs, carried);
    } else if (op.code == Builtin::CALL_ONCE && called_.insert(first).second) {
      run(first, {});
    } else if (op.code == Builtin::READ_VARIABLE) {
      set(subgraph, op.outputs, {variable(subgraph, op)});
    } else if (op.code == Builtin::ASSIGN_VARIABLE) {
      variable(subgraph, op) = get(subgraph, op.inputs[1]);
    }
  }

  const Network& network_;
  const Model& like_;
  Look look_;
  std::vector<Array> values_;
  /// By their first operators.
  std::map<const Operator*, Stretch> stretches_;
  std::map<std::string, Array> variables_;
  std::set<int> called_;
};

}  // namespace

void observe(const Network& network, const SampleStore& samples, const Model& like, Look look) {
  Observer observer(network, like, look);
  const emit_tflite::Signature& signature = network.file().signatures[0];
  for (const int64_t number : samples.for_calibrating()) {
    const NamedArrays inputs = samples.inputs(number);
    std::vector<Array> arguments(signature.inputs.size());
    for (const auto& [key, position] : signature.inputs) {
      arguments[position] = std::ranges::find(inputs, key, &NamedArray::name)->array;
    }
    observer.run(signature.subgraph, arguments);
  }
}

}  // namespace kiln::quantizer

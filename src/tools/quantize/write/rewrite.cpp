#include "tools/quantize/write/rewrite.h"

#include <algorithm>
#include <unordered_map>

#include "support/error.h"
#include "support/half.h"

namespace kiln::quantizer {
namespace {

using emit_tflite::Operator;
using emit_tflite::Subgraph;

/// Smaller constants are not worth an op that widens them.
constexpr int64_t kLargeConstant = 1024;

class Rewriter {
 public:
  Rewriter(const Ingredients& ingredients, const Recipe& recipe)
      : known_(ingredients),
        network_(ingredients.network),
        groups_(ingredients.groups),
        recipe_(recipe),
        widths_(ingredients.widths_of(recipe)),
        file_{.signatures = network_.file().signatures, .metadata = network_.file().metadata},
        forms_(network_.tensor_count()) {}

  File run() {
    int place = 0;
    for (int index = 0; index < std::ssize(network_.file().subgraphs); ++index) {
      const Subgraph& source = network_.file().subgraphs[index];
      file_.subgraphs.push_back({source.name});
      widened_.clear();
      tensors_of_constants_.clear();
      for (const int input : network_.numbers(index, source.inputs)) {
        const int32_t port =
            define(input, network_.is_signature(index) ? port_encoding(input)
                                                       : stored(groups_.of_tensor[input]));
        subgraph().inputs.push_back(port);
      }
      for (size_t i = 0; i < source.operators.size(); ++i) {
        add_step(place++);
      }
      add_outputs(index, network_.numbers(index, source.outputs));
    }
    return std::move(file_);
  }

 private:
  /// A tensor of the new subgraph that holds one of the old.
  struct Form {
    Encoding encoding;
    int32_t index;
  };

  Subgraph& subgraph() { return file_.subgraphs.back(); }

  Encoding stored(int group) const {
    return group < 0 ? Encoding() : known_.encoding_of(group, widths_.groups[group]);
  }

  Encoding port_encoding(int tensor) const {
    const int group = groups_.of_tensor[tensor];
    if (group < 0 || recipe_.ports == Width::Float) {
      return {};
    }
    if (!known_.calibration.spreads[group]) {
      fail("'{}' cannot be of integers, since the samples do not show its range",
           network_.tensor(tensor).name);
    }
    return known_.encoding_of(group, recipe_.ports);
  }

  int32_t add_tensor(TensorRecord tensor) {
    subgraph().tensors.push_back(std::move(tensor));
    return static_cast<int32_t>(subgraph().tensors.size() - 1);
  }

  int32_t add_constant(TensorRecord tensor, const Array& array) {
    const std::string_view bytes(reinterpret_cast<const char*>(array.data()), array.byte_size());
    const auto [entry, is_new] = constants_.try_emplace(bytes, file_.constants.size());
    if (is_new) {
      file_.constants.push_back(array);
    }
    tensor.name.clear();
    tensor.constant = entry->second;
    // The steps of an unrolled loop share their weights, whose scales take room too.
    std::vector<int32_t>& others = tensors_of_constants_[tensor.constant];
    const auto same = std::ranges::find_if(others, [&](int32_t index) {
      const TensorRecord& other = subgraph().tensors[index];
      return other.dtype == tensor.dtype && other.shape == tensor.shape &&
             other.quantization == tensor.quantization && other.block_scales == tensor.block_scales;
    });
    return same != others.end() ? *same : others.emplace_back(add_tensor(std::move(tensor)));
  }

  int32_t add_operator(Builtin code, std::vector<int32_t> inputs, TensorRecord result,
                       emit_tflite::OperatorOptions options = {}) {
    result.constant = -1;
    const int32_t output = add_tensor(std::move(result));
    subgraph().operators.push_back({code, std::move(inputs), {output}, std::move(options)});
    return output;
  }

  TensorRecord record_of(int tensor, const Encoding& encoding) const {
    return network_.is_real(tensor) ? encoding.applied_to(network_.tensor(tensor))
                                    : network_.tensor(tensor);
  }

  int32_t define(int tensor, const Encoding& encoding) {
    return forms_[tensor].emplace_back(encoding, add_tensor(record_of(tensor, encoding))).index;
  }

  /// The tensor in an encoding. It is converted from the one in which it was computed.
  int32_t form(int tensor, const Encoding& encoding = {}) {
    std::vector<Form>& forms = forms_[tensor];
    if (const auto found = std::ranges::find(forms, encoding, &Form::encoding);
        found != forms.end()) {
      return found->index;
    }
    if (network_.is_constant(tensor)) {
      return forms.emplace_back(encoding, constant_form(tensor, encoding)).index;
    }
    if (forms.empty()) {
      return define(tensor, encoding);  // The state of a recurrent op.
    }
    TensorRecord result = record_of(tensor, encoding);
    result.name.clear();
    const Builtin code = encoding.width == Width::Float ? Builtin::DEQUANTIZE : Builtin::QUANTIZE;
    const bool widens = forms[0].encoding.width == Width::Int8 && encoding.width == Width::Int16;
    const int32_t index = widens ? widen_integers(forms[0], std::move(result))
                                 : add_operator(code, {forms[0].index}, std::move(result));
    return forms.emplace_back(encoding, index).index;
  }

  /// LiteRT's QUANTIZE does not go from 8 bits to 16. A cast keeps the steps, and a sum takes out
  /// their zero point and gives the new scale.
  int32_t widen_integers(const Form& bytes, TensorRecord result) {
    const Encoding steps{Width::Int16, bytes.encoding.scale};
    const int32_t wide = add_operator(Builtin::CAST, {bytes.index}, steps.applied_to(result));
    const int32_t offset =
        add_constant(steps.applied_to({"", DType::Float32}),
                     Array::from_integers(DType::Int16, {1}, {{-bytes.encoding.zero_point}}));
    return add_operator(Builtin::ADD, {wide, offset}, std::move(result));
  }

  int32_t constant_form(int tensor, const Encoding& encoding) {
    if (encoding.width != Width::Float) {
      return add_constant(record_of(tensor, encoding), encoding.encode(network_.values(tensor)));
    }
    const bool is_large = network_.is_real(tensor) && network_.size(tensor) >= kLargeConstant;
    return float_constant(tensor, is_large ? Storage::Float16 : Storage::Float32);
  }

  int32_t float_constant(int tensor, Storage storage) {
    TensorRecord record = network_.tensor(tensor);
    if (storage == Storage::Float32 || !known_.fits_float16(tensor)) {
      return add_constant(record, network_.file().constants[record.constant]);
    }
    Array halves(DType::Float16, {network_.size(tensor)});
    std::ranges::transform(network_.values(tensor), halves.values<uint16_t>().begin(),
                           float_to_float16);
    record.dtype = DType::Float16;
    return widen(add_constant(std::move(record), halves));
  }

  /// Layers that share their weights share this too.
  int32_t widen(int32_t constant) {
    const auto [entry, is_new] = widened_.try_emplace(constant);
    if (is_new) {
      entry->second = add_operator(Builtin::DEQUANTIZE, {constant},
                                   {"", DType::Float32, subgraph().tensors[constant].shape});
    }
    return entry->second;
  }

  void add_step(int place) {
    const Step& step = network_.steps()[place];
    const Width width = widths_.steps[place];
    Operator op{step.code(), {}, {}, step.options};
    if (step.role() == Role::Move) {
      add_move(step, groups_.of_input[place], std::move(op));
      return;
    }
    for (const int input : step.role() == Role::Layer ? step.data : step.inputs) {
      const bool is_data = std::ranges::count(step.data, input) > 0;
      op.inputs.push_back(
          form(input, is_data ? known_.operand_encoding(step, input, width) : Encoding()));
    }
    if (step.role() == Role::Layer) {
      add_weights(place, op);
    }
    for (const int output : step.outputs) {
      const int group = groups_.of_tensor[output];
      op.outputs.push_back(
          define(output, group < 0 ? Encoding() : known_.encoding_of(group, width)));
    }
    subgraph().operators.push_back(std::move(op));
  }

  void add_move(const Step& step, const std::vector<int>& destinations, Operator op) {
    if (is_large_table(step)) {
      gather_rows(step);
      return;
    }
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const int input = step.inputs[i];
      const bool takes_any = step.code() == Builtin::SHAPE && !forms_[input].empty();
      op.inputs.push_back(takes_any ? forms_[input][0].index
                                    : form(input, stored(destinations[i])));
    }
    if (step.code() == Builtin::FAKE_QUANT) {
      if (!network_.is_output(step.outputs[0])) {
        forms_[step.outputs[0]] = {{stored(destinations[0]), op.inputs[0]}};
        return;
      }
      op.code = Builtin::QUANTIZE;
    }
    for (const int output : step.outputs) {
      op.outputs.push_back(define(output, stored(groups_.of_tensor[output])));
    }
    subgraph().operators.push_back(std::move(op));
  }

  bool is_large_table(const Step& step) const {
    if (step.code() != Builtin::GATHER || step.data.empty() || recipe_.tables != Storage::Int8) {
      return false;
    }
    const int table = step.data[0];
    const auto is_finite = [](float x) { return std::isfinite(x); };
    return widths_.groups[groups_.of_tensor[step.outputs[0]]] == Width::Float &&
           network_.is_constant(table) && network_.size(table) >= kLargeConstant &&
           network_.tensor(table).shape.size() == 2 && network_.channels(table) >= 8 &&
           step.options.axis == 0 && step.options.batch_axes == 0 &&
           std::ranges::all_of(network_.values(table), is_finite);
  }

  /// An embedding keeps its bytes, with a scale for each row. Only the rows that are read are
  /// widened.
  void gather_rows(const Step& gather) {
    const int table = gather.inputs[0];
    const int result = gather.outputs[0];
    const int64_t width = network_.channels(table);
    const std::span<const float> values = network_.values(table);
    Array bytes(DType::Int8, {std::ssize(values)});
    Array scales(DType::Float32, {bytes.size() / width});
    for (int64_t row = 0; row < scales.size(); ++row) {
      const auto magnitude = [](float x) { return std::abs(x); };
      const float scale =
          std::abs(std::ranges::max(values.subspan(row * width, width), {}, magnitude)) / INT8_MAX;
      scales.values<float>()[row] = scale;
      for (int64_t i = row * width; scale > 0 && i < (row + 1) * width; ++i) {
        bytes.values<int8_t>()[i] =
            static_cast<int8_t>(std::clamp(std::round(values[i] / scale), -127.0F, 127.0F));
      }
    }
    const auto take = [&](const Array& from, int64_t count) {
      Shape shape = network_.tensor(result).shape;
      shape.back() = count;
      const int32_t rows = add_constant({"", from.dtype(), {scales.size(), count}}, from);
      return add_operator(Builtin::GATHER, {rows, form(gather.inputs[1])},
                          {"", from.dtype(), shape});
    };
    const int32_t steps = add_operator(Builtin::CAST, {take(bytes, width)},
                                       {"", DType::Float32, network_.tensor(result).shape});
    forms_[result] = {
        {{}, add_operator(Builtin::MUL, {steps, take(scales, 1)}, network_.tensor(result))}};
  }

  void add_float_weights(const Step& layer, Storage storage, Operator& op) {
    // XNNPACK fails on a depthwise layer whose weights and bias are stored differently.
    const bool are_alike = layer.code() == Builtin::DEPTHWISE_CONV_2D;
    if (are_alike &&
        !(known_.fits_float16(layer.inputs[1]) && known_.fits_float16(layer.inputs[2]))) {
      storage = Storage::Float32;
    }
    op.inputs.push_back(float_constant(layer.inputs[1], storage));
    op.inputs.push_back(float_constant(layer.inputs[2], are_alike ? storage : Storage::Float32));
  }

  void add_weights(int place, Operator& op) {
    const Step& step = network_.steps()[place];
    const Storage storage = recipe_.weights[place];
    const Width width = widths_.steps[place];
    if (storage >= Storage::Float16) {
      add_float_weights(step, storage, op);
      return;
    }
    const RoundedWeights& rounded = known_.rounded(step, storage);
    const int32_t weights =
        storage == Storage::Int4 ? add_nibbles(step, rounded) : add_bytes(step, rounded);
    const bool is_dynamic = recipe_.is_dynamic(place, width);
    op.options.asymmetric = is_dynamic;
    op.inputs.push_back(width != Width::Float || is_dynamic ? weights : widen(weights));
    op.inputs.push_back(
        add_bias(step, rounded, known_.operand_encoding(step, step.inputs[0], width)));
  }

  int32_t add_bytes(const Step& layer, const RoundedWeights& rounded) {
    TensorRecord record = network_.tensor(layer.inputs[1]);
    record.dtype = DType::Int8;
    record.quantization = {rounded.scales, std::vector<int64_t>(rounded.scales.size()),
                           layer.code() == Builtin::DEPTHWISE_CONV_2D ? 3 : 0};
    return add_constant(std::move(record), rounded.values);
  }

  int32_t add_nibbles(const Step& layer, const RoundedWeights& rounded) {
    TensorRecord record = network_.tensor(layer.inputs[1]);
    Array scales(DType::Float16, {std::ssize(rounded.scales)});
    std::ranges::transform(rounded.scales, scales.values<uint16_t>().begin(), float_to_float16);
    const std::span<const uint8_t> values = rounded.values.values<uint8_t>();
    Array pairs(DType::UInt8, {std::ssize(values) / 2});
    for (int64_t i = 0; i < pairs.size(); ++i) {
      pairs.values<uint8_t>()[i] = (values[2 * i] & 0xF) | (values[(2 * i) + 1] << 4);
    }
    record.dtype = DType::Int8;
    record.block_scales =
        add_constant({"",
                      DType::Float16,
                      {record.shape[0], floor_div(record.shape[1], emit_tflite::kBlockSize)}},
                     scales);
    return add_constant(std::move(record), pairs);
  }

  int32_t add_bias(const Step& layer, const RoundedWeights& rounded, const Encoding& input) {
    TensorRecord record = network_.tensor(layer.inputs[2]);
    record.dtype =
        std::array{DType::Int32, DType::Int64, DType::Float32}[static_cast<size_t>(input.width)];
    const std::span<const float> bias = network_.values(layer.inputs[2]);
    Array values(record.dtype, {std::ssize(bias)});
    Quantization steps{{}, std::vector<int64_t>(bias.size())};
    for (int64_t i = 0; i < values.size(); ++i) {
      const double corrected = bias[i] + rounded.corrections[i];
      if (input.width == Width::Float) {
        values.set_double(i, corrected);
      } else {
        values.set_integer(
            i,
            std::llround(corrected / steps.scales.emplace_back(input.scale * rounded.scales[i])));
      }
    }
    record.quantization =
        input.width == Width::Float ? std::nullopt : std::optional(std::move(steps));
    return add_constant(std::move(record), values);
  }

  void add_outputs(int index, const std::vector<int>& outputs) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      const bool is_port = network_.is_signature(index);
      const int32_t port = form(
          outputs[i], is_port ? port_encoding(outputs[i]) : stored(groups_.of_output[index][i]));
      subgraph().outputs.push_back(port);
      // Programs find an output by its name.
      std::swap(subgraph().tensors[port].name,
                subgraph().tensors[forms_[outputs[i]][0].index].name);
    }
  }

  const Ingredients& known_;
  const Network& network_;
  const Groups& groups_;
  const Recipe& recipe_;
  Widths widths_;
  File file_;
  /// For each old tensor. The first is the one in which it is computed.
  std::vector<std::vector<Form>> forms_;
  std::unordered_map<std::string_view, int> constants_;
  // For the subgraph under way: the tensors that hold each constant, and the floats of narrow ones.
  std::unordered_map<int, std::vector<int32_t>> tensors_of_constants_;
  std::unordered_map<int32_t, int32_t> widened_;
};

}  // namespace

File rewrite(const Ingredients& ingredients, const Recipe& recipe) {
  return Rewriter(ingredients, recipe).run();
}

}  // namespace kiln::quantizer

#include "tools/quantize/sensitivity.h"

#include <algorithm>
#include <utility>

#include "tools/quantize/file_model.h"
#include "tools/quantize/judge.h"

namespace kiln::quantizer {
namespace {

using emit_tflite::Operator;
using emit_tflite::Subgraph;

/// The input that numbers a group, and the variable through which it reaches all subgraphs.
constexpr const char* kChosen = "the group to round";

class Prober {
 public:
  explicit Prober(const Ingredients& known)
      : known_(known), network_(known.network), file_(network_.file()) {}

  File run() {
    file_.signatures.resize(1);
    int place = 0;
    for (index_ = 0; index_ < std::ssize(file_.subgraphs); ++index_) {
      const std::vector<Operator> operators = std::exchange(subgraph().operators, {});
      rounded_.clear();
      chosen_ = -1;
      if (index_ == file_.signatures[0].subgraph) {
        take_choice();
      }
      for (Operator op : operators) {
        redirect(op.inputs);
        subgraph().operators.push_back(op);
        if (makes_values(network_.steps()[place++])) {
          std::ranges::for_each(op.outputs, [&](int32_t output) { probe(output); });
        }
      }
      redirect(subgraph().outputs);
    }
    return std::move(file_);
  }

 private:
  Subgraph& subgraph() { return file_.subgraphs[index_]; }

  static bool makes_values(const Step& step) {
    return step.role() != Role::Move || (step.traits.flags & OpTraits::Rounds) != 0 ||
           step.code() == Builtin::CONCATENATION || step.code() == Builtin::GATHER;
  }

  int32_t add_tensor(TensorRecord tensor) {
    subgraph().tensors.push_back(std::move(tensor));
    return static_cast<int32_t>(subgraph().tensors.size() - 1);
  }

  int32_t add_operator(Builtin code, std::vector<int32_t> inputs, TensorRecord result,
                       emit_tflite::OperatorOptions options = {}) {
    const int32_t output = add_tensor(std::move(result));
    subgraph().operators.push_back({code, std::move(inputs), {output}, std::move(options)});
    return output;
  }

  int32_t handle() {
    return add_operator(Builtin::VAR_HANDLE, {}, {.is_handle = true}, {.variable = kChosen});
  }

  void take_choice() {
    const std::vector<int32_t> inputs = subgraph().inputs;
    chosen_ = add_tensor({kChosen, DType::Int32});
    file_.signatures[0].inputs.push_back({kChosen, static_cast<int>(inputs.size())});
    subgraph().inputs.push_back(chosen_);
    if (file_.subgraphs.size() > 1) {
      const int32_t variable = handle();
      subgraph().operators.push_back({Builtin::ASSIGN_VARIABLE, {variable, chosen_}});
    }
    std::ranges::for_each(inputs, [&](int32_t input) { probe(input); });
  }

  void probe(int32_t index) {
    const int group = known_.groups.of_tensor[network_.number(index_, index)];
    if (group < 0 || !known_.calibration.spreads[group]) {
      return;
    }
    chosen_ = chosen_ >= 0 ? chosen_
                           : add_operator(Builtin::READ_VARIABLE, {handle()}, {"", DType::Int32});
    file_.constants.push_back(Array::from_integers(DType::Int32, {}, {{group}}));
    const int32_t number =
        add_tensor({"", DType::Int32, {}, static_cast<int>(file_.constants.size() - 1)});
    const int32_t is_chosen = add_operator(Builtin::EQUAL, {chosen_, number}, {"", DType::Bool});
    const TensorRecord real = subgraph().tensors[index];
    const int32_t stored = add_operator(Builtin::QUANTIZE, {index},
                                        known_.encoding_of(group, Width::Int8).applied_to(real));
    const int32_t restored = add_operator(Builtin::DEQUANTIZE, {stored}, real);
    rounded_[index] = add_operator(Builtin::SELECT_V2, {is_chosen, restored, index}, real);
  }

  void redirect(std::vector<int32_t>& tensors) const {
    for (int32_t& tensor : tensors) {
      tensor = rounded_.contains(tensor) ? rounded_.at(tensor) : tensor;
    }
  }

  const Ingredients& known_;
  const Network& network_;
  File file_;

  // The subgraph under way.
  int index_ = 0;
  int32_t chosen_ = -1;
  std::map<int32_t, int32_t> rounded_;
};

/// As many samples as a fixed amount of work allows, so that the result does not depend on time.
int64_t count_samples(const Ingredients& known) {
  constexpr double kWork = 4e11;
  constexpr double kLeast = 4;
  constexpr double kMost = 48;
  double work = 1;
  for (const Step& step : known.network.steps()) {
    work += static_cast<double>(work_of(known.network, step));
  }
  return static_cast<int64_t>(
      std::clamp(kWork / work / static_cast<double>(known.groups.all.size() + 1), kLeast, kMost));
}

}  // namespace

std::vector<double> measure_groups(const Ingredients& ingredients, const SampleStore& samples,
                                   const Model& like) {
  const Model probed = model_of_file(Prober(ingredients).run(), like);
  const SampleStore::Part part = samples.few(count_samples(ingredients));
  Session session(probed);
  const auto error_with = [&](int64_t group) {
    const NamedArrays chosen{{kChosen, Array::from_integers(DType::Int32, {}, {{group}})}};
    return std::min(Verdict(session, probed.info(), samples, part, chosen).squared_error(), 1e6);
  };
  const double without_any = error_with(-1);
  std::vector<double> errors;
  errors.reserve(ingredients.groups.all.size());
  for (int64_t group = 0; group < std::ssize(ingredients.groups.all); ++group) {
    errors.push_back(
        ingredients.calibration.spreads[group] ? std::abs(error_with(group) - without_any) : 0);
  }
  return errors;
}

double estimate_weights(const Ingredients& ingredients, const std::vector<double>& group_errors,
                        const Step& layer, Storage storage) {
  const int group = ingredients.groups.of_tensor[layer.outputs[0]];
  const std::optional<Spread>& spread = ingredients.calibration.spreads[group];
  return storage < Storage::Float16 && spread && spread->noise > 0
             ? group_errors[group] * ingredients.rounded(layer, storage).noise / spread->noise
             : 0;
}

}  // namespace kiln::quantizer

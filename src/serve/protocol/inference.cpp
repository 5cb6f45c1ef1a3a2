#include "serve/protocol/inference.h"

#include <fmt/format.h>

#include <algorithm>

#include "serve/models/tensor_messages.h"
#include "support/error.h"
#include "support/strings.h"

namespace kiln::serve {
namespace {

/// Null if there is none. Otherwise it must be a matrix with a row for each example.
const Array* find_matrix(const NamedArrays& results, std::string_view name, DType dtype,
                         int64_t count) {
  const auto found = std::ranges::find(results, name, &NamedArray::name);
  if (found == results.end()) {
    return nullptr;
  }
  const Array& array = found->array;
  if (array.dtype() != dtype || array.rank() != 2 || array.shape()[0] != count) {
    fail("expected the output '{}' to be {}[{},?], but it is {}", name, name_of(dtype), count,
         array.type_string());
  }
  return &array;
}

}  // namespace

std::string key_or_default(const std::string& key) {
  return key.empty() ? kDefaultSignature : key;
}

const Signature& find_signature(const Servable& servable, const std::string& key, Code code) {
  const auto& signatures = servable.signatures().by_key;
  const auto found = signatures.find(key_or_default(key));
  if (found == signatures.end()) {
    std::vector<std::string_view> keys;
    keys.reserve(signatures.size());
    for (const auto& entry : signatures) {
      keys.emplace_back(entry.first);
    }
    refuse(code, "Serving signature name: {} not found in signature def; there are {{{}}}",
           kiln::quoted(key_or_default(key)), fmt::join(keys, ", "));
  }
  return found->second;
}

const Signature& find_predictor(const Servable& servable, const std::string& key, Code code,
                                const Settings& settings) {
  const Signature& signature = find_signature(servable, key, code);
  if (settings.checks_method_names && signature.method != kPredictMethod &&
      signature.method != kClassifyMethod && signature.method != kRegressMethod) {
    refuse(Code::Internal, "the signature's method is {}, which cannot predict",
           kiln::quoted(signature.method));
  }
  return signature;
}

Array to_examples(const proto::Input& input, const Settings& settings) {
  const bool has_context = input.has_example_list_with_context();
  const auto& list = has_context ? input.example_list_with_context() : input.example_list();
  if (list.examples().empty()) {
    fail("the request has no examples");
  }
  const std::string context = has_context ? list.context() : "";
  int64_t room = settings.limits.request_bytes;
  std::vector<std::string> examples;
  for (const std::string& example : list.examples()) {
    take_room(room, static_cast<double>(size_of(DType::String) + context.size() + example.size()));
    examples.push_back(context + example);  // Messages that follow each other are merged.
  }
  return string_vector(examples);
}

Run run_on_examples(const Servable& servable, const std::string& key, std::string_view method,
                    const Array& examples, const Settings& settings) {
  const Signature& signature = find_signature(servable, key, Code::InvalidArgument);
  if (settings.checks_method_names && signature.method != method) {
    fail("expected a signature whose method is {}, not {}", method, kiln::quoted(signature.method));
  }
  const std::vector<TensorInfo>& outputs = signature.model.info().outputs;
  const auto has = [&](const char* name) {
    return std::ranges::count(outputs, name, &TensorInfo::name) > 0;
  };
  if (signature.inputs.size() != 1 || signature.inputs[0].name != "inputs") {
    fail("to classify or regress, a signature must have one input, named 'inputs'");
  }
  if (method == kRegressMethod && (outputs.size() != 1 || !has("outputs"))) {
    fail("to regress, a signature must have one output, named 'outputs'");
  }
  if (method == kClassifyMethod && (outputs.size() > 2 || !(has("classes") || has("scores")))) {
    fail("to classify, a signature must have the output 'classes' or 'scores', or both");
  }
  return {&signature, {{"inputs", examples}}};
}

proto::ClassificationResult to_classes(const NamedArrays& results, int64_t count) {
  const Array* labels = find_matrix(results, "classes", DType::String, count);
  const Array* scores = find_matrix(results, "scores", DType::Float32, count);
  if (labels != nullptr && scores != nullptr && labels->shape() != scores->shape()) {
    fail("the classes are {}, but their scores are {}", labels->type_string(),
         scores->type_string());
  }
  const int64_t width = (labels != nullptr ? labels : scores)->shape()[1];
  proto::ClassificationResult result;
  for (int64_t row = 0; row < count; ++row) {
    auto& classes = *result.add_classifications();
    for (int64_t index = row * width; index < (row + 1) * width; ++index) {
      auto& entry = *classes.add_classes();
      entry.set_label(labels != nullptr ? std::string(labels->string_at(index)) : "");
      entry.set_score(scores != nullptr ? scores->values<float>()[index] : 0);
    }
  }
  return result;
}

proto::RegressionResult to_regressions(const NamedArrays& results, int64_t count) {
  const Array& values = results.front().array;
  if (values.dtype() != DType::Float32 ||
      (values.shape() != std::vector{count} && values.shape() != std::vector<int64_t>{count, 1})) {
    fail("expected the output to be float32[{0}] or float32[{0},1], but it is {1}", count,
         values.type_string());
  }
  proto::RegressionResult result;
  for (const float value : values.values<float>()) {
    result.add_regressions()->set_value(value);
  }
  return result;
}

}  // namespace kiln::serve

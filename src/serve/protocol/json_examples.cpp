#include "serve/protocol/json_examples.h"

#include "serve/protocol/inference.h"
#include "support/error.h"
#include "support/formats/json_tensors.h"
#include "support/strings.h"

namespace kiln::serve {
namespace {

/// As in TensorFlow Serving, the spelling of a number tells its kind: 1 is no float, but 1.0 is.
void add_value(const Json& value, proto::Feature& feature) {
  const proto::Feature::KindCase before = feature.kind_case();
  if (value.is_integer() || value.is_flag()) {
    feature.mutable_int64_list()->add_value(value.integer());
  } else if (value.is_number()) {
    feature.mutable_float_list()->add_value(static_cast<float>(value.real()));
  } else if (value.is_text() || value.is_object()) {
    feature.mutable_bytes_list()->add_value(
        std::string(array_from_json(value, DType::String, {}).string_at(0)));
  } else {
    fail("expected a number or text, not {}", value.brief());
  }
  if (before != proto::Feature::KIND_NOT_SET && before != feature.kind_case()) {
    fail("{} is of another kind than the values before it", value.brief());
  }
}

std::string to_example(const Json& object) {
  proto::Example example;
  for (const auto& [name, content] : object.entries()) {
    proto::Example::Entry& entry = *example.mutable_features()->add_feature();
    entry.set_key(name);
    proto::Feature& feature = *entry.mutable_value();
    try {
      for (const Json& value : content.is_list() ? content.items() : std::vector{content}) {
        add_value(value, feature);
      }
    } catch (const Error& error) {
      fail("in the feature {}: {}", kiln::quoted(name), error.what());
    }
  }
  return example.SerializeAsString();
}

Array read_examples(const Json& request, const Settings& settings) {
  const Json examples = request["examples"];
  if (examples.length() == 0) {
    fail("the request must have \"examples\", in a list that is not empty");
  }
  proto::Input input;
  proto::Input::Examples& list = *input.mutable_example_list_with_context();
  if (request.has("context")) {
    list.set_context(to_example(request["context"]));
  }
  for (const Json& example : examples.items()) {
    list.add_examples(to_example(example));
  }
  return to_examples(input, settings);
}

void append_scalar(std::string& text, const Array& scalar) {
  int64_t index = 0;
  append_json(text, scalar, 0, index);
}

std::string write_classes(const proto::ClassificationResult& result) {
  std::string text = R"({"results": [)";
  for (const auto& row : result.classifications()) {
    text += text.ends_with(']') ? ", [" : "[";
    for (const auto& entry : row.classes()) {
      const float score = entry.score();
      text += text.ends_with(']') ? ", [" : "[";
      append_scalar(text, string_scalar(entry.label()));
      text += ", ";
      append_scalar(text, Array::copy(DType::Float32, {}, &score));
      text += ']';
    }
    text += ']';
  }
  return text + "]}\n";
}

std::string write_regressions(const proto::RegressionResult& result) {
  Array values(DType::Float32, {result.regressions_size()});
  for (int i = 0; i < result.regressions_size(); ++i) {
    values.values<float>()[i] = result.regressions(i).value();
  }
  return arrays_to_json({{"results", values}}) + '\n';
}

}  // namespace

Work read_json_classify(const Json& request, std::shared_ptr<Servable> servable,
                        const std::string& key, const Settings& settings) {
  const Array examples = read_examples(request, settings);
  Run run = run_on_examples(*servable, key, kClassifyMethod, examples, settings);
  const auto answer = [count = examples.size()](const std::vector<NamedArrays>& results) {
    return write_classes(to_classes(results.front(), count));
  };
  return {std::move(servable), {std::move(run)}, answer};
}

Work read_json_regress(const Json& request, std::shared_ptr<Servable> servable,
                       const std::string& key, const Settings& settings) {
  const Array examples = read_examples(request, settings);
  Run run = run_on_examples(*servable, key, kRegressMethod, examples, settings);
  const auto answer = [count = examples.size()](const std::vector<NamedArrays>& results) {
    return write_regressions(to_regressions(results.front(), count));
  };
  return {std::move(servable), {std::move(run)}, answer};
}

}  // namespace kiln::serve

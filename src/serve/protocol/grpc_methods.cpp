#include "serve/protocol/grpc_methods.h"

#include <algorithm>
#include <array>
#include <set>

#include "import/tensorflow/file/messages.h"
#include "serve/models/tensor_messages.h"
#include "serve/protocol/inference.h"
#include "support/error.h"
#include "support/strings.h"

namespace kiln::serve {
namespace {

using Results = std::vector<NamedArrays>;

template <typename Message>
Message parse(std::string_view bytes) {
  Message message;
  if (!tf::parse_binary(bytes, message)) {
    fail("the request is not a valid message for this method");
  }
  return message;
}

ModelChoice choice_of(const proto::ModelSpec& spec) {
  return {spec.name(), spec.has_version() ? std::optional(spec.version().value()) : std::nullopt,
          spec.has_version_label() ? std::optional(spec.version_label()) : std::nullopt};
}

proto::ModelSpec spec_of(const Servable& servable, const std::string& key) {
  proto::ModelSpec spec;
  spec.set_name(servable.name());
  spec.mutable_version()->set_value(servable.version());
  spec.set_signature_name(key);
  return spec;
}

/// Empty for all.
std::set<std::string> wanted_outputs(const proto::PredictRequest& request,
                                     const Signature& signature) {
  const std::vector<TensorInfo>& outputs = signature.model.info().outputs;
  std::set<std::string> wanted;
  for (const std::string& name : request.output_filter()) {
    if (std::ranges::count(outputs, name, &TensorInfo::name) == 0) {
      fail("the signature has no output {}", kiln::quoted(name));
    }
    if (!wanted.insert(name).second) {
      fail("the output {} is asked for twice", kiln::quoted(name));
    }
  }
  // The whole signature runs, so an output that is left out would still change the variables.
  if (!wanted.empty() && wanted.size() < outputs.size() && signature.prunes_effects) {
    refuse(Code::Unimplemented,
           "output_filter cannot leave out outputs of a TensorFlow 1 signature that writes to "
           "variables or tables");
  }
  return wanted;
}

Work read_predict(std::string_view message, Finder find, const Settings& settings) {
  const auto request = parse<proto::PredictRequest>(message);
  const std::shared_ptr<Servable> servable = find(choice_of(request.model_spec()));
  const std::string key = key_or_default(request.model_spec().signature_name());
  const Signature& signature = find_predictor(*servable, key, Code::FailedPrecondition, settings);
  int64_t room = settings.limits.request_bytes;
  NamedArrays inputs;
  for (const proto::NamedTensor& input : request.inputs()) {
    try {
      inputs.push_back({input.key(), read_tensor(input.value(), room)});
    } catch (const Refusal&) {
      throw;
    } catch (const Error& error) {
      fail("in the input {}: {}", kiln::quoted(input.key()), error.what());
    }
  }
  const auto answer = [spec = spec_of(*servable, key), wanted = wanted_outputs(request, signature),
                       as_bytes = settings.writes_tensor_content](const Results& results) {
    proto::PredictResponse response;
    *response.mutable_model_spec() = spec;
    for (const auto& [name, array] : results.front()) {
      if (wanted.empty() || wanted.contains(name)) {
        proto::NamedTensor& output = *response.add_outputs();
        output.set_key(name);
        write_tensor(array, as_bytes, *output.mutable_value());
      }
    }
    return response.SerializeAsString();
  };
  return {servable, {{&signature, signature.arrange(std::move(inputs))}}, answer};
}

template <typename Response>
Work read_examples(std::string_view message, Finder find, const Settings& settings,
                   const char* method, auto to_result) {
  const auto request = parse<proto::ExamplesRequest>(message);
  const std::shared_ptr<Servable> servable = find(choice_of(request.model_spec()));
  const std::string key = key_or_default(request.model_spec().signature_name());
  const Array examples = to_examples(request.input(), settings);
  const auto answer = [to_result, spec = spec_of(*servable, key),
                       count = examples.size()](const Results& results) {
    Response response;
    *response.mutable_model_spec() = spec;
    *response.mutable_result() = to_result(results.front(), count);
    return response.SerializeAsString();
  };
  return {servable, {run_on_examples(*servable, key, method, examples, settings)}, answer};
}

Work read_classify(std::string_view message, Finder find, const Settings& settings) {
  return read_examples<proto::ClassificationResponse>(message, find, settings, kClassifyMethod,
                                                      &to_classes);
}

Work read_regress(std::string_view message, Finder find, const Settings& settings) {
  return read_examples<proto::RegressionResponse>(message, find, settings, kRegressMethod,
                                                  &to_regressions);
}

Work read_multi_inference(std::string_view message, Finder find, const Settings& settings) {
  const auto request = parse<proto::MultiInferenceRequest>(message);
  if (request.tasks().empty()) {
    fail("the request has no tasks");
  }
  // As in TensorFlow Serving, the first task chooses the version.
  Work work{.servable = find(choice_of(request.tasks(0).model_spec()))};
  const Array examples = to_examples(request.input(), settings);
  proto::MultiInferenceResponse outline;
  std::set<std::string> keys;
  for (const auto& task : request.tasks()) {
    const std::string key = key_or_default(task.model_spec().signature_name());
    if (task.model_spec().name() != request.tasks(0).model_spec().name()) {
      fail("all tasks must name the same model");
    }
    if (!keys.insert(key).second) {
      fail("two tasks have the signature {}", kiln::quoted(key));
    }
    auto& result = *outline.add_results();
    *result.mutable_model_spec() = spec_of(*work.servable, key);
    if (task.method_name() == kClassifyMethod) {
      result.mutable_classification_result();
    } else if (task.method_name() != kRegressMethod) {
      refuse(Code::Unimplemented, "a task's method must be {} or {}, not {}", kClassifyMethod,
             kRegressMethod, kiln::quoted(task.method_name()));
    }
    work.runs.push_back(
        run_on_examples(*work.servable, key, task.method_name(), examples, settings));
  }
  work.answer = [outline, count = examples.size()](const Results& results) {
    proto::MultiInferenceResponse response = outline;
    for (int i = 0; i < response.results_size(); ++i) {
      auto& result = *response.mutable_results(i);
      if (result.has_classification_result()) {
        *result.mutable_classification_result() = to_classes(results[i], count);
      } else {
        *result.mutable_regression_result() = to_regressions(results[i], count);
      }
    }
    return response.SerializeAsString();
  };
  return work;
}

}  // namespace

std::span<const GrpcMethod> grpc_methods() {
  static constexpr auto kMethods = std::to_array<GrpcMethod>({
      {"Predict", read_predict},
      {"Classify", read_classify},
      {"Regress", read_regress},
      {"MultiInference", read_multi_inference},
  });
  return kMethods;
}

Work read_logged_request(std::string_view record, Finder find, const Settings& settings) {
  const auto log = parse<proto::PredictionLog>(record);
  switch (log.log_type_case()) {
    case proto::PredictionLog::kPredictLog:
      return read_predict(log.predict_log().request(), find, settings);
    case proto::PredictionLog::kClassifyLog:
      return read_classify(log.classify_log().request(), find, settings);
    case proto::PredictionLog::kRegressLog:
      return read_regress(log.regress_log().request(), find, settings);
    case proto::PredictionLog::kMultiInferenceLog:
      return read_multi_inference(log.multi_inference_log().request(), find, settings);
    default:
      fail("expected the log of a call of Predict, Classify, Regress or MultiInference");
  }
}

std::string answer_metadata(std::string_view message, Finder find) {
  constexpr const char* kField = "signature_def";
  const auto request = parse<proto::MetadataRequest>(message);
  const auto& fields = request.metadata_field();
  if (fields.empty() || std::count(fields.begin(), fields.end(), kField) != fields.size()) {
    fail("metadata_field must be \"{}\"", kField);
  }
  const std::shared_ptr<Servable> servable = find(choice_of(request.model_spec()));
  proto::MetadataResponse response;
  *response.mutable_model_spec() = spec_of(*servable, "");
  auto& entry = *response.add_metadata();
  entry.set_key(kField);
  entry.mutable_value()->set_type_url("type.googleapis.com/tensorflow.serving.SignatureDefMap");
  *entry.mutable_value()->mutable_value() = servable->signatures().definitions;
  return response.SerializeAsString();
}

std::string answer_status(std::string_view message, const ModelManager& models) {
  const auto request = parse<proto::StatusRequest>(message);
  proto::StatusResponse response;
  for (const auto& [number, status] : models.status(choice_of(request.model_spec()))) {
    auto& version = *response.add_model_version_status();
    version.set_version(number);
    version.set_state(static_cast<int>(status.state));
    version.mutable_status()->set_error_code(static_cast<int>(status.error.code));
    version.mutable_status()->set_error_message(status.error.content);
  }
  return response.SerializeAsString();
}

std::string answer_reload(std::string_view message, ModelManager& models) {
  const Configuration wanted = to_configuration(parse<proto::ReloadRequest>(message).config());
  const std::map<std::string, size_t> before = models.count_available();
  models.configure(wanted, ModelManager::Origin::Client);
  for (const auto& [name, config] : wanted) {
    if (!before.contains(name)) {
      models.require_available(name);
    }
  }
  proto::ReloadResponse response;
  response.mutable_status();
  return response.SerializeAsString();
}

}  // namespace kiln::serve

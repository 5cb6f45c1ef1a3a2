#pragma once

// The methods of PredictionService and ModelService, from bytes to bytes. All throw Error.

#include <span>
#include <string>
#include <string_view>

#include "serve/models/model_manager.h"
#include "serve/protocol/work.h"

namespace kiln::serve {

/// One that runs a model.
struct GrpcMethod {
  /// As in "Predict".
  std::string_view name;
  Work (*read)(std::string_view message, Finder find, const Settings& settings);
};

std::span<const GrpcMethod> grpc_methods();

/// The request in a record of warm-up requests.
Work read_logged_request(std::string_view record, Finder find, const Settings& settings);

std::string answer_metadata(std::string_view message, Finder find);
std::string answer_status(std::string_view message, const ModelManager& models);

/// Returns once the models have been loaded.
std::string answer_reload(std::string_view message, ModelManager& models);

}  // namespace kiln::serve

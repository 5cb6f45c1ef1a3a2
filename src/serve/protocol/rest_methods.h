#pragma once

// The REST API, from a path and a body to JSON. All throw Error.

#include <string>
#include <string_view>

#include "serve/models/model_manager.h"
#include "serve/protocol/work.h"

namespace kiln::serve {

struct RestCall {
  ModelChoice model;
  /// "predict", "classify", "regress", "metadata" or "status".
  std::string_view verb;
};

/// Takes a path without its query.
RestCall parse_path(std::string_view method, std::string_view path);

/// For a call that runs a model. `encoding` is the request's Content-Encoding.
Work read_rest(const RestCall& call, std::string_view body, std::string_view encoding, Finder find,
               const Settings& settings);

std::string metadata_json(const Servable& servable);
std::string status_json(const Statuses& statuses);
std::string error_json(const std::string& message);

}  // namespace kiln::serve

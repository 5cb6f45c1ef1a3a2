#pragma once

#include "serve/protocol/work.h"
#include "serve/settings.h"
#include "support/formats/json.h"

namespace kiln::serve {

/// A request with "instances", which is answered row by row, or with "inputs".
Work read_json_predict(const Json& request, std::shared_ptr<Servable> servable,
                       const std::string& key, const Settings& settings);

}  // namespace kiln::serve

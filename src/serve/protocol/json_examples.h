#pragma once

// Requests with "examples", and perhaps a "context" for them all.

#include "serve/protocol/work.h"
#include "serve/settings.h"
#include "support/formats/json.h"

namespace kiln::serve {

Work read_json_classify(const Json& request, std::shared_ptr<Servable> servable,
                        const std::string& key, const Settings& settings);
Work read_json_regress(const Json& request, std::shared_ptr<Servable> servable,
                       const std::string& key, const Settings& settings);

}  // namespace kiln::serve

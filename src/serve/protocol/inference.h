#pragma once

// What predicting, classifying and regressing mean, for both protocols. All throw Error.

#include "serve/protocol/work.h"
#include "serve/settings.h"
#include "serve/status.h"

namespace kiln::serve {

/// The default signature's, for an empty one.
std::string key_or_default(const std::string& key);

/// Refuses with `code` if there is none, since TensorFlow Serving's differs from call to call.
const Signature& find_signature(const Servable& servable, const std::string& key, Code code);

const Signature& find_predictor(const Servable& servable, const std::string& key, Code code,
                                const Settings& settings);

/// The serialised examples, each with the context before it.
Array to_examples(const proto::Input& input, const Settings& settings);

/// Checks that the signature suits `method`, which is that for classifying or for regressing.
Run run_on_examples(const Servable& servable, const std::string& key, std::string_view method,
                    const Array& examples, const Settings& settings);

/// From the results for `count` examples.
proto::ClassificationResult to_classes(const NamedArrays& results, int64_t count);
proto::RegressionResult to_regressions(const NamedArrays& results, int64_t count);

}  // namespace kiln::serve

#pragma once

#include <string>
#include <vector>

#include "import/common/source.h"
#include "kiln/options.h"

namespace kiln {

/// What options that were given for other signatures, or for several, mean for the signature `key`.
/// Only the shapes and bindings of its own inputs remain, and one for "KEY:NAME" beats one for
/// "NAME". Throws Error if there is no such signature.
Options options_for_signature(const Source& source, const Options& given, const std::string& key);

/// The options' signature and their further ones, without repeats. Throws Error if an option suits
/// none of them.
std::vector<std::string> chosen_signatures(const Source& source, const Options& options);

}  // namespace kiln

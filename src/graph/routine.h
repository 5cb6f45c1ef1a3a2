#pragma once

#include <cstdint>
#include <string_view>

namespace kiln {

/// The functions of runtime/text and runtime/images.
enum class Routine : uint8_t {
#define KILN_ROUTINE(enumerator, name, files) enumerator,
#include "runtime/text/routines.inc"
#undef KILN_ROUTINE
};

/// As in "regex_replace".
std::string_view name_of(Routine routine);

}  // namespace kiln

#include "graph/routine.h"

#include <array>

namespace kiln {

std::string_view name_of(Routine routine) {
  static constexpr std::array kNames = {
#define KILN_ROUTINE(enumerator, name, files) #name,
#include "runtime/text/routines.inc"
#undef KILN_ROUTINE
  };
  return kNames.at(static_cast<size_t>(routine));
}

}  // namespace kiln

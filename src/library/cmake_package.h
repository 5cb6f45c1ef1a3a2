#pragma once

#include <string>

#include "library/systems/destination.h"

namespace kiln {

/// The text of NAMEConfig.cmake, which defines the target PREFIX::PREFIX for the `file` beside it.
std::string make_cmake_package(const Destination& destination, const std::string& prefix,
                               const std::string& file);

}  // namespace kiln

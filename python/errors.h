#pragma once

#include <nanobind/nanobind.h>

#include <string>

namespace kiln::python {

/// Defines Error, InternalError and ConversionWarning, and raises the first two for C++'s.
void define_errors(nanobind::module_& module);

/// Sets Python's error from the exception being handled, for a function that nanobind does not
/// wrap.
void set_python_error() noexcept;

/// Issues a ConversionWarning, blaming the Python frame that many levels up.
void warn_of_conversion(const std::string& note, int level);

}  // namespace kiln::python
